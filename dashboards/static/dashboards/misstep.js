"use strict";

function remember(name, value) {
  document.cookie = `misstep_${name}=${encodeURIComponent(value)};path=/;max-age=31536000;samesite=lax`;
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  remember("theme", root.dataset.theme);
  document.dispatchEvent(new Event("themechange"));
}

async function copySnippet(button) {
  const snippet = button.parentElement.querySelector("pre");
  getSelection().selectAllChildren(snippet);
  // Over plain HTTP there is no clipboard, and the selection is the best that we can do.
  if (!navigator.clipboard) return;
  await navigator.clipboard.writeText(snippet.textContent);
  button.textContent = button.dataset.copy;
}

function selectStep(row) {
  row.parentElement.querySelector("[aria-current]")?.removeAttribute("aria-current");
  row.setAttribute("aria-current", "true");
}

document.addEventListener("click", ({ target }) => {
  for (const menu of document.querySelectorAll("details.menu[open]")) {
    if (!menu.contains(target)) menu.open = false;
  }
  if (target.closest("[data-switch-theme]")) switchTheme();
  if (target.closest("[data-copy]")) copySnippet(target.closest("[data-copy]"));
  if (target.matches("[data-language]")) remember("playbooks", target.lang);
  if (target.closest(".bar-row")) selectStep(target.closest(".bar-row"));
});

// Only menus submit by themselves. Text waits for Enter, which an input method keeps for itself.
document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit-on-change] select")) target.form.requestSubmit();
  if (target.matches("[data-tick-all]")) {
    for (const box of target.form.querySelectorAll("tbody .tick input")) box.checked = target.checked;
  }
  showChosenFields();
});

// In a form with a menu of types, each type has its own fields.
function showChosenFields() {
  for (const field of document.querySelectorAll("[data-shown-for]")) {
    const chosen = field.closest("form").querySelector("select").value;
    field.hidden = !field.dataset.shownFor.split(" ").includes(chosen);
  }
}
showChosenFields();

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

// The server refuses a viewer's posts. This only shows that beforehand.
document.addEventListener("htmx:load", () => {
  const main = document.querySelector("[data-read-only]");
  for (const button of main?.querySelectorAll("button") ?? []) {
    if (button.type === "submit" && button.form?.getAttribute("method") === "post") {
      Object.assign(button, { disabled: true, title: main.dataset.readOnly });
    }
  }
});

// An issue's suspects come after its playbook, which has places for them.
document.addEventListener("htmx:load", () => {
  const named = document.getElementById("suspects-named");
  for (const place of named ? document.querySelectorAll("[data-suspects]") : []) {
    place.replaceChildren(Object.assign(document.createElement("code"), { textContent: named.textContent }));
  }
});

// Keep empty filters out of the address.
document.addEventListener("formdata", ({ target, formData }) => {
  if (!target.matches("[data-tidy]")) return;
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

document.addEventListener("htmx:afterRequest", ({ detail }) => {
  const notice = document.getElementById("request-failed");
  // A part that loads with its page says so in its own place.
  if (!detail.successful && detail.elt.matches('[hx-trigger="load"]')) detail.elt.textContent = notice.textContent;
  else notice.hidden = Boolean(detail.successful);
});

// A session that has ended answers with the sign-in page, which is no fragment.
document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (!new URL(detail.xhr.responseURL).pathname.endsWith("/sign-in")) return;
  detail.shouldSwap = false;
  location.reload();
});

remember("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);

// On a phone these rows scroll sideways. `scrollIntoView` would move the page too.
for (const current of document.querySelectorAll(":is(.sidebar nav, .tabs, .segments) > [aria-current]")) {
  const row = current.parentElement;
  const [own, whole] = [current, row].map((each) => each.getBoundingClientRect());
  row.scrollLeft += own.left - whole.left - (whole.width - own.width) / 2;
}

// A phone hides its scroll bars, so the style sheet marks the side on which there is more.
function markHiddenSides(row) {
  row.classList.toggle("more-before", row.scrollLeft > 1);
  row.classList.toggle("more-after", row.scrollWidth - row.clientWidth - row.scrollLeft > 1);
}
const rowSizes = new ResizeObserver((changes) => changes.forEach(({ target }) => markHiddenSides(target)));
document.addEventListener("htmx:load", ({ target }) => {
  for (const row of target.querySelectorAll(".sidebar nav, .tabs, .scroll")) {
    rowSizes.observe(row);
    row.addEventListener("scroll", () => markHiddenSides(row), { passive: true });
  }
});

const currentStep = document.querySelector(".bar-row[aria-current]");
if (currentStep) {
  const list = currentStep.parentElement;
  list.scrollTop = currentStep.offsetTop - list.clientHeight / 2;
}
document.querySelector(".conversation [data-flagged]")?.scrollIntoView({ block: "nearest" });

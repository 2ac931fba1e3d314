"use strict";

// Plotly's own bundle has dates only in English.
const CHINESE_DATES = { dayMonth: "%-m月%-d日", dayMonthYear: "%Y年%-m月%-d日", month: "%Y年%-m月" };
const LOCALE = document.documentElement.lang.startsWith("zh")
  ? { locale: "zh", locales: { zh: { format: CHINESE_DATES } } }
  : {};

const LEAST_PLOT_HEIGHT = 110;

const PLOTLY_URL = document.currentScript.dataset.plotly;
let plotly;

// It takes a while to start, so it waits until the text has come and there is a chart to draw.
function loadPlotly() {
  plotly ??= new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src: PLOTLY_URL, onload, onerror }));
  });
  return plotly;
}

// Plotly cannot read CSS variables, so an element resolves each one for the current theme.
function colour(element, variable) {
  element.style.color = `var(${variable})`;
  return getComputedStyle(element).color;
}

function figureOf(element) {
  return JSON.parse(element.nextElementSibling.textContent);
}

async function draw(element) {
  await loadPlotly();
  const { data, layout } = figureOf(element);
  for (const series of data) {
    const own = colour(element, series.meta);
    series.marker = { ...series.marker, color: own };
    if (series.line) series.line.color = own;
  }
  for (const shape of layout.shapes ?? []) shape.line.color = colour(element, shape.name);
  for (const note of layout.annotations ?? []) note.font = { color: colour(element, note.name) };
  const family = getComputedStyle(element).fontFamily;
  layout.paper_bgcolor = layout.plot_bgcolor = "transparent";
  layout.font = { family, size: 11, color: colour(element, "--muted") };
  layout.yaxis.gridcolor = colour(element, "--line");
  layout.xaxis = { ...layout.xaxis, ticklabelstandoff: 7 }; // clear of the other axis's zero
  layout.hoverlabel = {
    bgcolor: colour(element, "--surface"),
    bordercolor: colour(element, "--line-strong"),
    font: { family, size: 12, color: colour(element, "--text") },
  };
  element.querySelector(":scope > span")?.remove();
  await Plotly.react(element, data, layout, { displayModeBar: false, responsive: true, ...LOCALE });
  await makeRoom(element);
}

// A legend, markers and slanted names take their room from the plot, so the chart grows by that.
async function makeRoom(element) {
  const plot = () => element.querySelector(".nsewdrag").getBoundingClientRect().height;
  // Plotly limits the margins of a low chart, so they may grow with it.
  for (let tries = 0; tries < 3 && !element.matches(".small-chart") && plot() < LEAST_PLOT_HEIGHT; tries++) {
    element.style.height = `${Math.ceil(element.offsetHeight + LEAST_PLOT_HEIGHT - plot())}px`;
    await Plotly.Plots.resize(element);
  }
}

// The figure's texts are escaped for Plotly.
function plain(escaped) {
  return new DOMParser().parseFromString(escaped, "text/html").body.textContent;
}

// The same points as links: for a keyboard, a screen reader, or eyes that miss the colours.
function tableOf(element) {
  const { data } = figureOf(element);
  const table = document.createElement("table");
  for (const series of data) {
    for (const [url, text, label] of series.customdata) {
      const row = table.insertRow();
      if (data.length > 1) row.insertCell().textContent = plain(series.name);
      row.insertCell().textContent = plain(label);
      const link = Object.assign(document.createElement("a"), { textContent: plain(text) });
      if (url) link.href = url;
      row.insertCell().append(link);
    }
  }
  return table;
}

function show(element) {
  const details = element.parentElement.querySelector("details");
  details.addEventListener("toggle", () => details.append(tableOf(element)), { once: true });
  draw(element).then(
    () => element.on("plotly_click", ({ points: [{ customdata: [url] }] }) => url && location.assign(url)),
    () => Object.assign(details, { open: true }),
  );
  document.addEventListener("themechange", () => draw(element));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw(element));
}

document.addEventListener("htmx:load", ({ target }) => target.querySelectorAll("[data-figure]").forEach(show));

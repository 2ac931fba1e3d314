"use strict";

// Plotly cannot read CSS variables, so an element resolves each one for the current theme.
function colour(element, variable) {
  element.style.color = `var(${variable})`;
  return getComputedStyle(element).color;
}

async function draw(element) {
  const { data, layout } = JSON.parse(document.getElementById(element.dataset.figure).textContent);
  for (const series of data) series.marker = { color: colour(element, series.meta) };
  const family = getComputedStyle(element).fontFamily;
  layout.paper_bgcolor = layout.plot_bgcolor = "transparent";
  layout.font = { family, size: 11, color: colour(element, "--muted") };
  layout.yaxis.gridcolor = colour(element, "--line");
  layout.hoverlabel = {
    bgcolor: colour(element, "--surface"),
    bordercolor: colour(element, "--line-strong"),
    font: { family, size: 12, color: colour(element, "--text") },
  };
  await Plotly.react(element, data, layout, { displayModeBar: false, responsive: true });
}

for (const element of document.querySelectorAll("[data-figure]")) {
  draw(element).then(() => {
    element.on("plotly_click", ({ points }) => location.assign(points[0].customdata[0]));
  });
  document.addEventListener("themechange", () => draw(element));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => draw(element));
}

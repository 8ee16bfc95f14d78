// The figures behind a cell.

function figure(title, caption, ...body) {
  return el("figure", {}, el("h4", {}, title), body, el("figcaption", {}, caption));
}

function share(count, total) {
  const percent = (100 * count) / total;
  if (count > 0 && percent < 1) return "<1%";
  return count < total && percent > 99 ? ">99%" : `${Math.round(percent)}%`;
}

/** Heights are logarithmic: the few elements near the bound are the ones that matter. */
function histogram(counts, labels, describe, isWeak) {
  const total = counts.reduce((sum, count) => sum + count, 0);
  const tallest = Math.log1p(Math.max(...counts));
  const columns = counts.map((count, i) => {
    const bar = el("span", { class: isWeak(i) ? "bar weak" : "bar" });
    bar.style.height = count > 0 ? `${Math.max(2, (64 * Math.log1p(count)) / tallest)}px` : "0";
    const words = `${describe(i)}: ${countOf(count, "element")}`;
    return el("li", { title: words, "aria-label": words },
      el("span", { class: "share" }, count > 0 ? share(count, total) : ""), bar,
      el("span", { class: "tick" }, labels[i]));
  });
  return el("ol", { class: "histogram" }, columns);
}

function boundUsedFigure(evidence, hasFailure) {
  const counts = evidence.bound_used;
  const worst = counts.findLastIndex((count) => count > 0);
  if (worst < 0) return null;
  const extent = worst === 9 ? "90% or more" : `under ${10 * (worst + 1)}%`;
  const ending = hasFailure ? "The failure above may not be among them." : `The worst used ${extent}.`;
  return figure("How much of the bound was used",
    `Elements by error as a percentage of their bound, on a log scale. ${ending}`,
    histogram(counts, counts.map((_, i) => `${10 * (i + 1)}`),
      (i) => `${10 * i}% to ${10 * (i + 1)}% of the bound`, (i) => i >= 9));
}

function tightnessFigure(evidence) {
  if (!evidence.tightness.some((count) => count > 0)) return null;
  const labels = ["exact", "1e-6", "1e-5", "1e-4", "1e-3", "0.01", "0.1", "more"];
  const describe = (i) => (i === 0 ? "exact" : i === 7 ? "0.1 or more" : `below ${labels[i]}`);
  return figure("How tight the bound was",
    "Elements by bound relative to the expected value, on a log scale. A fault can hide under a loose bound, on the right.",
    histogram(evidence.tightness, labels, describe, (i) => i >= 6));
}

function coverageFigure(coverage) {
  const position = (value) => Math.asinh(Number(value));
  const rows = coverage.map((size) => {
    const low = position(size.smallest);
    const span = position(size.largest) - low;
    const ticks = size.values.map((value) => {
      const tick = el("i", { title: value });
      tick.style.left = `${span > 0 ? (100 * (position(value) - low)) / span : 50}%`;
      return tick;
    });
    return el("tr", {}, el("th", { scope: "row" }, size.name),
      el("td", { class: "figure" }, number(size.smallest)),
      el("td", { class: "rug" }, el("div", { role: "img", "aria-label": size.values.join(", ") }, ticks)),
      el("td", {}, number(size.largest)),
      el("td", { class: "figure quiet" }, countOf(size.distinct, "value")));
  });
  return figure("Sizes covered", "A tick is a value that was tried, on a log scale.",
    el("table", { class: "coverage" }, rows));
}

function errorMapFigure(map) {
  const most = map.wrong.reduce((largest, count) => Math.max(largest, Number(count)), 1);
  const total = map.wrong.reduce((sum, count) => sum + Number(count), 0);
  const cells = map.wrong.map((count) => {
    if (count <= 0) return el("i");
    const cell = el("i", { class: "wrong", title: countOf(count, "wrong element") });
    cell.style.opacity = 0.55 + (0.45 * Number(count)) / most;
    return cell;
  });
  const name = `${map.tensor}, of shape ${map.shape.join(" × ")}`;
  const grid = el("div", { class: "error-map", role: "img", "aria-label": `${total} wrong in ${name}` }, cells);
  grid.style.gridTemplateColumns = `repeat(${map.cols}, minmax(0, 18px))`;
  return figure("Where the wrong elements lie",
    `${countOf(total, "wrong element")} in ${name}. The last axis runs across, and the others down.`, grid);
}

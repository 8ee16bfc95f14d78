// The matrix of operators by properties, and the lists around it.

/** Integers past 2^53, such as a size at its limit, keep their digits. */
function exactIntegers(_key, value, context) {
  const isHuge = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isHuge && /^-?\d+$/.test(context?.source ?? "") ? BigInt(context.source) : value;
}

const report = JSON.parse(document.getElementById("report").textContent, exactIntegers);
const panel = el("div", { id: "detail", class: "card", role: "region", "aria-label": "The chosen check", tabindex: -1 });
const buttons = new Map();
let chosen = null;

function choose(result) {
  chosen?.setAttribute("tabindex", -1);
  chosen?.removeAttribute("aria-current");
  chosen = buttons.get(result);
  chosen.setAttribute("tabindex", 0);
  chosen.setAttribute("aria-current", "true");
  panel.replaceChildren(detailOf(result));
  panel.scrollTop = 0;
}

function reveal(result) {
  choose(result);
  panel.focus({ preventScroll: true });
  panel.scrollIntoView({ block: "nearest" });
}

/** Every healthy run has vacuous and undecidable cases, but to decline is the library's choice. */
function hasDeclined(result) {
  return result.status === "pass" && result.declined > 0;
}

function cellButton(result) {
  const status = shownStatus(result);
  const blind = hasDeclined(result);
  const label = `${result.operator} ${propertyLabel(result)}: ${STATUSES[status].word}` +
    (blind ? ", with declined cases" : "");
  const button = el("button", {
    type: "button", class: `mark ${status}${blind ? " dotted" : ""}`, tabindex: -1,
    title: label, "aria-label": label, "aria-controls": "detail",
  }, STATUSES[status].mark);
  button.addEventListener("focus", () => button !== chosen && choose(result));
  button.addEventListener("click", () => reveal(result));
  buttons.set(result, button);
  return button;
}

/** Arrows, Home and End move between cells, passing over those that do not apply. */
function moveInMatrix(event) {
  const cell = event.target.closest("td");
  if (!cell || event.altKey || event.metaKey) return;
  const row = [...cell.parentElement.cells];
  const column = [...cell.closest("tbody").rows].map((line) => line.cells[cell.cellIndex]);
  const after = (cells) => cells.slice(cells.indexOf(cell) + 1);
  const candidates = {
    ArrowRight: after(row), ArrowLeft: after([...row].reverse()),
    ArrowDown: after(column), ArrowUp: after([...column].reverse()),
    Home: row, End: [...row].reverse(),
  }[event.key];
  if (!candidates) return;
  event.preventDefault();
  candidates.map((next) => next.querySelector("button")).find(Boolean)?.focus();
}

/** A row for each operator and variant, a column for each property. */
function matrix() {
  const properties = [...new Set(report.results.map((result) => result.property))].sort();
  const rows = groupBy(report.results, (result) => [result.operator, result.variant ?? ""]);
  const body = rows.map((results) => {
    const { operator, variant } = results[0];
    const cells = properties.map((property) => {
      const result = results.find((candidate) => candidate.property === property);
      return result ? el("td", {}, cellButton(result)) : el("td", { class: "absent" });
    });
    return el("tr", {}, el("th", { scope: "row", title: operator }, operator,
      variant && el("span", { class: "quiet" }, ` ${variant}`)), cells);
  });
  const head = properties.map((name) => el("th", { scope: "col", title: name }, el("span", {}, name)));
  const grid = el("table", { class: "matrix", "aria-label": "Operators by properties" },
    el("thead", {}, el("tr", {}, el("td"), head)), el("tbody", {}, body));
  grid.addEventListener("keydown", moveInMatrix);
  return grid;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = JSON.stringify(keyOf(item));
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}

function legend() {
  const shown = new Set(report.results.map(shownStatus));
  return el("ul", { class: "legend" },
    Object.keys(STATUSES).filter((status) => shown.has(status)).map((status) => el("li", {}, badge(status))),
    report.results.some(hasDeclined) &&
      el("li", { class: "badge" }, el("span", { class: "mark dotted" }), "some cases declined"),
    el("li", { class: "badge" }, el("span", { class: "mark absent" }), "no such check"));
}

function link(result, text) {
  const button = el("button", { type: "button", class: "link" }, text);
  button.addEventListener("click", () => reveal(result));
  return button;
}

function checksSection() {
  if (report.results.length === 0) return null;
  return section("Checks", legend(),
    el("div", { class: "split" },
      el("div", {}, el("div", { class: "card scroller" }, matrix()),
        el("p", { class: "quiet hint" }, "Arrow keys move, Enter goes to the details, Escape comes back.")),
      panel));
}

function problemsSection(problems) {
  if (problems.length === 0) return null;
  const rows = problems.map((result) => [
    badge(result.status), link(result, `${result.operator} ${propertyLabel(result)}`),
    [result.counterexample?.summary, result.reason].filter(Boolean).join("; "),
    el("code", {}, sizesText(result.counterexample?.sizes)),
  ]);
  return section("Failures and errors", table("Failures and errors", ["Status", "Check", "Cause", "Smallest case"], rows));
}

function notCheckedSection() {
  const gaps = report.results.flatMap((result) => [
    ...(result.status === "skipped" ? [{ result, status: "skipped", reason: result.reason ?? "" }] : []),
    ...(result.not_checked ?? []).map((reason) => ({ result, status: "partial", reason })),
  ]);
  if (gaps.length === 0) return null;
  const rows = groupBy(gaps, (gap) => [propertyLabel(gap.result), gap.status, gap.reason]).map((group) => [
    el("span", { class: "badge" }, mark(group[0].status), group[0].status === "skipped" ? "skipped" : "in part"),
    propertyLabel(group[0].result), group[0].reason,
    group.map((gap) => gap.result.operator).join(", "),
  ]);
  return section("Not checked", table("Not checked", ["Extent", "Property", "Reason", "Operators"], rows));
}

function probesSection() {
  if (!report.audit) return null;
  const rank = (probe) => Object.keys(STATUSES).indexOf(probe.status);
  const rows = [...report.audit.probes].sort((a, b) => rank(a) - rank(b)).map((probe) => [
    badge(probe.status === "pass" && probe.sampled ? "partial" : probe.status),
    el("code", {}, probe.name), probe.measured, probe.allowed,
    `${number(probe.inputs)}${probe.sampled ? " sampled" : ""}`, probe.note ?? "",
  ]);
  return section("What the bounds assume",
    report.audit.loaded_code && el("p", {}, `The card loads: ${report.audit.loaded_code}`),
    table("Probes", ["Status", "Probe", "Measured", "Allowed", "Inputs#", "Note"], rows));
}

function benchmarksSection() {
  if (!report.benchmarks) return null;
  const time = (value) => value.toLocaleString("en-US", { minimumFractionDigits: 2, maximumFractionDigits: 2 });
  const rows = report.benchmarks.map((run) => [
    run.operator, run.implementation, el("code", {}, sizesText(run.sizes)),
    time(run.microseconds), time(run.spread_microseconds),
  ]);
  return section("Benchmarks",
    table("Benchmarks", ["Operator", "Implementation", "Sizes", "Median, µs#", "Spread, µs#"], rows));
}

const problems = ["fail", "error", "waived"].flatMap((status) =>
  report.results.filter((result) => result.status === status));
const sections = [mutationSection(report.mutation), checksSection(), problemsSection(problems), notCheckedSection(), benchmarksSection()];
// A failed probe puts every bound in doubt, so it comes before the checks.
sections.splice(report.audit?.probes.some((probe) => probe.status === "fail") ? 0 : 4, 0, probesSection());
document.getElementById("sections").append(...sections.flat().filter(Boolean));
panel.addEventListener("keydown", (event) => event.key === "Escape" && chosen.focus());

// Of the checks that one fault fails, `reference` is the plainest.
const candidates = problems.length > 0 ? problems.filter((result) => result.status === problems[0].status) : report.results;
const opening = candidates.find((result) => result.property === "reference") ?? candidates[0];
if (opening) choose(opening);

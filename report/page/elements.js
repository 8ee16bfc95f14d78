// Building blocks. Text from the report enters the page only as text nodes and attribute values.

const STATUSES = {
  fail: { mark: "✕", word: "failed" },
  error: { mark: "!", word: "error" },
  waived: { mark: "W", word: "waived" },
  skipped: { mark: "–", word: "skipped" },
  partial: { mark: "◐", word: "passed in part" },
  pass: { mark: "✓", word: "passed" },
};

/** Shows the controls that would reorder the text after them. */
function literal(value) {
  if (typeof value !== "string") return value;
  return value.replace(/[\u202a-\u202e\u2066-\u2069]/g, (control) => `\\u${control.charCodeAt(0).toString(16)}`);
}

/** An element with attributes and children. Absent children are left out. */
function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, literal(value));
  for (const child of children.flat(Infinity)) {
    if (child !== null && child !== undefined && child !== false) element.append(literal(child));
  }
  return element;
}

function number(value) {
  return value.toLocaleString("en-US");
}

function countOf(count, noun) {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function sizesText(sizes) {
  return Object.entries(sizes ?? {}).map(([name, value]) => `${name}=${value}`).join(", ");
}

function propertyLabel(result) {
  return result.variant ? `${result.property} [${result.variant}]` : result.property;
}

/** Cases that could not have shown a fault. */
function blindCases(result) {
  return result.declined + result.undecidable + result.vacuous;
}

/** The status to show: a pass that left a part out, or saw little, must not look like a full one. */
function shownStatus(result) {
  const sawLittle = 2 * blindCases(result) > result.cases;
  return result.status === "pass" && (result.not_checked || sawLittle) ? "partial" : result.status;
}

function mark(status) {
  return el("span", { class: `mark ${status}`, "aria-hidden": "true" }, STATUSES[status].mark);
}

function badge(status) {
  return el("span", { class: "badge" }, mark(status), STATUSES[status].word);
}

function section(title, ...children) {
  return el("section", {}, el("h2", {}, title), children);
}

/** A table that scrolls sideways by itself. Headings that end in "#" are of numbers. */
function table(label, headings, rows) {
  const style = (column) => (headings[column].endsWith("#") ? { class: "figure" } : {});
  const head = headings.map((text, i) => el("th", { scope: "col", ...style(i) }, text.replace(/#$/, "")));
  const body = rows.map((row) => el("tr", {}, row.map((cell, i) => el("td", style(i), cell))));
  return el("div", { class: "card scroller", role: "region", "aria-label": label, tabindex: 0 },
    el("table", { class: "list" }, el("thead", {}, el("tr", {}, head)), el("tbody", {}, body)));
}

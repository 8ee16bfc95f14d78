// The panel that shows one result.

function commandBox(command) {
  const code = el("code", {}, command);
  const button = el("button", { type: "button", class: "action" }, "Copy");
  button.addEventListener("click", async () => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(command);
      button.textContent = "Copied";
    } catch {
      button.textContent = "Selected";
    }
  });
  return el("div", { class: "command" }, code, button);
}

function counterexampleParts(example) {
  const sizes = sizesText(example.sizes);
  const original = sizesText(example.shrunk_from);
  return [
    example.summary && el("p", { class: "cause" }, example.kind && [el("code", {}, example.kind), " "], example.summary),
    sizes && [
      el("h4", {}, "Smallest case"),
      el("p", {}, el("code", {}, sizes)),
      original && original !== sizes && el("p", { class: "quiet" }, `Shrunk from ${original}`),
    ],
    example.details && el("pre", {}, example.details.join("\n")),
    example.error_map && errorMapFigure(example.error_map),
    example.replay && [el("h4", {}, "Replay"), commandBox(example.replay)],
    example.file && el("p", { class: "quiet" }, `Saved as ${example.file}`),
  ];
}

function tallies(result) {
  const tally = (count, label, meaning) =>
    el("div", meaning && count > 0 ? { class: "blind", title: meaning } : {},
      el("dt", {}, label), el("dd", {}, number(count)));
  return el("dl", { class: "tallies" },
    tally(result.cases, "cases"),
    tally(result.declined, "declined", "The implementation refused these sizes, as it may."),
    tally(result.undecidable, "undecidable", "Any output would have been legal."),
    tally(result.vacuous, "vacuous", "A constant output would have passed too."));
}

function effortText(result) {
  const parts = [`${result.seconds < 0.01 ? "Under 0.01" : Number(result.seconds).toFixed(2)} s`];
  if (result.evidence) parts.push(`${countOf(result.evidence.elements, "element")} judged`);
  if (result.evidence?.undecidable) parts.push(`${number(result.evidence.undecidable)} more undecidable`);
  return parts.join(" · ");
}

function detailOf(result) {
  return el("div", {},
    el("div", { class: "detail-head" },
      el("h3", {}, result.operator, " ", el("span", { class: "quiet" }, propertyLabel(result))),
      badge(shownStatus(result))),
    result.reason && el("p", { class: "notice" }, result.reason),
    (result.not_checked ?? []).map((part) =>
      el("p", { class: "notice" }, el("strong", {}, "Not checked: "), part)),
    result.counterexample && counterexampleParts(result.counterexample),
    tallies(result),
    el("p", { class: "quiet" }, effortText(result)),
    result.evidence && [boundUsedFigure(result.evidence, Boolean(result.counterexample)), tightnessFigure(result.evidence)],
    result.coverage && coverageFigure(result.coverage));
}

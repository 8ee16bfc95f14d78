// What `mutate` measured: scores, and the survivors on their source lines.

function shareText(part, whole) {
  if (whole === 0) return "–";
  return `${number(part)} of ${number(whole)} (${(Math.floor(1000 * part / whole) / 10).toFixed(1)}%)`;
}

function scoreCells(score) {
  return [shareText(score.killed, score.mutants), shareText(score.baseline_killed, score.mutants)];
}

function coverageCells(parts) {
  const sum = (key) => parts.reduce((total, part) => total + part[key], 0);
  return [shareText(sum("executed"), sum("instructions")), shareText(sum("taken"), sum("branches"))];
}

function placeText(place) {
  return place.file ? `${place.file.split("/").pop()}:${place.line}` : "no source line";
}

function longerNote(survivor) {
  return survivor.longer_killer
    ? `killed on further seed ${survivor.longer_seeds} by ${survivor.longer_killer}`
    : `survives ${countOf(survivor.longer_seeds, "further seed")}`;
}

function survivorItem(survivor) {
  const notes = [survivor.class, `PTX line ${survivor.ptx_line}`,
    survivor.reaching > 0 && `${number(survivor.cases)} of ${countOf(survivor.reaching, "case")} run`,
    survivor.baseline_killed && "allclose kills it",
    survivor.longer_seeds > 0 && longerNote(survivor)];
  return el("li", {}, survivor.change, el("span", { class: "quiet" }, ` (${notes.filter(Boolean).join("; ")})`));
}

/** An operator's survivors under their lines, and the lines that did not run in full. */
function operatorSource(part) {
  const survivors = groupBy(part.survivors, (survivor) => [survivor.file, survivor.line]).map((group) => [
    el("span", { title: group[0].file }, placeText(group[0])),
    [el("code", {}, group[0].source ?? ""), el("ul", {}, group.map(survivorItem))],
  ]);
  const gaps = part.kernels.flatMap((kernel) => kernel.lines
    .filter((line) => line.executed < line.instructions || line.taken < line.branches)
    .map((line) => [placeText(line), el("code", {}, kernel.kernel), ...coverageCells([line])]));
  return el("details", {},
    el("summary", {}, `${part.operator}: ${countOf(part.survivors.length, "survivor")}, ` +
      `${countOf(gaps.length, "line")} not run in full`),
    survivors.length > 0 && table(`Survivors of ${part.operator}`, ["Line", "Source and survivors"], survivors),
    gaps.length > 0 &&
      table(`Coverage of ${part.operator}`, ["Line", "Kernel", "Instructions run#", "Branches taken#"], gaps));
}

function mutationSection(mutation) {
  const scored = mutation?.operators.filter((part) => !part.not_scored) ?? [];
  if (scored.length === 0) return null;
  return [
    section("Mutants by operator", table("Mutants by operator",
      ["Operator", "Possible#", "Killed#", "By allclose#", "Instructions run#", "Branches taken#"],
      scored.map((part) => [part.operator, number(part.possible), ...scoreCells(part), ...coverageCells(part.kernels)]))),
    section("Mutants by kind", table("Mutants by kind", ["Kind", "Killed#", "By allclose#"],
      mutation.kinds.map((kind) => [kind.kind, ...scoreCells(kind)]))),
    section("Kills by property", table("Kills by property", ["Property", "First to kill#"],
      mutation.properties.map((kills) => [kills.property, number(kills.killed)]))),
    section("Survivors and coverage", scored.map(operatorSource)),
  ];
}

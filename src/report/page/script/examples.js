// The list of examples, and how they were picked.

const TILE_COLUMNS = 5;

// The classes on which an answer and the record disagree. An example is itself its model's answer.
function mistakes(example, { chosen, logits }) {
  const isKnown = (k) => !TASK.isSeveral || logits[k] !== -Infinity;
  return [...new Set([...chosen, ...(example.truth ?? [])])].filter((k) => isKnown(k) && hasClass(example, k) === !chosen.includes(k));
}

function outcomeBadge(example, answer) {
  if (example.truth === null) return null;
  if (TASK.isEstimate) {
    if (example.recorded === null) return null;
    const miss = Math.abs(answer.estimate - example.recorded);
    return badge(miss <= data.fit.error ? "good" : "bad", `off by ${estimated(miss)}`);
  }
  const wrong = mistakes(example, answer).length;
  if (!wrong) return badge("good", TASK.isSeveral ? "no label wrong" : "right");
  return badge("bad", TASK.isSeveral ? `${counted(wrong, "label")} wrong` : "wrong");
}

const recordOf = (example) => (example.recorded === null ? classNames(example.truth) : recordedText(example.recorded));

function howExamplesWerePicked() {
  const all = data.examples.length;
  if (!data.scored) return `These ${all} rows were picked at random, across the model's answers. Nothing says whether they are right.`;
  const wrong = data.examples.filter(({ right }) => !right).length;
  const [kinds, fault, overall] = TASK.isEstimate
    ? ["Answers within the model’s typical error and beyond it", "far off", "is that far off"]
    : ["Right and wrong answers", "wrong", TASK.isSeveral ? "gets some label wrong" : "is wrong"];
  return (
    `These ${counted(all, "row")} are not a fair sample. ${kinds} were drawn in turn, at random${TASK.isScore ? "" : ` and across ${CLASSES}`}, ` +
    `so ${wrong} here ${wrong === 1 ? "is" : "are"} ${fault} on purpose. Over all the rows, the model ${overall} on ${outOf(data.wrongRows, data.rowCount)}.`
  );
}

function examplesView() {
  const tile = (example, index) => {
    const { row, chosen, truth, estimate, right, byColumn: [split] } = example;
    const content = [...rowContent(row, { withValues: !split }), split && cellList(split.columns.slice(0, TILE_COLUMNS))].filter(Boolean);
    return el(
      "li.tile.card",
      el("p", link(`example/${index}`, `Row ${row}`), " ", outcomeBadge(example, example)),
      content.length ? content : el("p.quiet.id", data.rows[row].id),
      el("p", TASK.isEstimate && !TASK.isScore ? "Expected grade: " : "Answer: ", el("b", TASK.isEstimate ? estimated(estimate) : classNames(chosen))),
      truth !== null && (!right || TASK.isEstimate) && el("p", "Recorded: ", el("b", recordOf(example))),
    );
  };
  return el(
    "div",
    el("h2", "Examples"),
    el("p", "Open a row to see why the model answers as it does, and to correct what it sees."),
    el("p.note", { id: "picked" }, howExamplesWerePicked()),
    el("ul.tiles.examples", data.examples.map(tile)),
  );
}

// The list of examples, and how they were picked.

// The classes on which an answer and the record disagree.
function mistakes(example, chosen, classes = range(data.classes.length)) {
  return classes.filter((k) => hasClass(example, k) === !chosen.includes(k));
}

function outcomeBadge(example, chosen) {
  if (example.truth === null) return null;
  const wrong = mistakes(example, chosen).length;
  if (!wrong) return badge("good", !TASK.hasRivals ? "no label wrong" : "right");
  return badge("bad", !TASK.hasRivals ? `${counted(wrong, "label")} wrong` : "wrong");
}

function howExamplesWerePicked() {
  const all = data.examples.length;
  if (!data.scored) return `These ${all} rows were picked at random, across the model's answers. Nothing says whether they are right.`;
  const wrong = data.examples.filter((example) => mistakes(example, example.chosen).length).length;
  const overall = !TASK.hasRivals ? "gets some label wrong" : "is wrong";
  return (
    `These ${counted(all, "row")} are not a fair sample. Right and wrong answers were drawn in turn, at random and across ${CLASSES}, ` +
    `so ${wrong} here ${wrong === 1 ? "is" : "are"} wrong on purpose. Over all the rows, the model ${overall} on ${outOf(data.wrongRows, data.rowCount)}.`
  );
}

function examplesView() {
  const tile = (example, index) => {
    const { row, chosen, truth } = example;
    const content = rowContent(row);
    const disagrees = mistakes(example, chosen).length > 0;
    return el(
      "li.tile.card",
      el("p", link(`example/${index}`, `Row ${row}`), " ", outcomeBadge(example, chosen)),
      content.length ? content : el("p.quiet.id", data.rows[row].id),
      el("p", "Answer: ", el("b", classNames(chosen))),
      disagrees && el("p", "Recorded: ", el("b", classNames(truth))),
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

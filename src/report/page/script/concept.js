// The view of one concept, and of one category.

const measuredOn = (known) => el("p.quiet", `Measured against ${RECORD}, on `, el("span", { id: "known" }, counted(known, "row")), ".");
const standing = (judged) => el("p", gradeBadge(judged.grade), " ", gradeMeaning(judged));

function recognitionCard(d) {
  const { counts: { known, actual: has, predicted: seen, hits: found }, rocAuc } = data.concepts[d];
  if (!known) return card("How well is it recognised?", el("p", "None of these rows says whether it has this concept."));
  return card(
    "How well is it recognised?",
    has > 0 && el("p", "Of the rows that have it, the model finds it on ", el("b", { id: "found" }, outOf(found, has)), "."),
    seen > 0 ? el("p", "When the model sees it, it is right on ", el("b", { id: "sightings" }, outOf(found, seen)), ".") : el("p", "The model never sees it."),
    rocAuc !== null && el("p", "Given one row with it and one without, the model picks the right one ", el("b", { id: "ranked" }, percent(rocAuc)), " of the time. A coin would get 50%."),
    measuredOn(known),
  );
}

function ratingCard(d) {
  const { known, error, guess } = data.concepts[d];
  const figure = (id, size) => el("b", { id }, beside(spanOf(d), size));
  return card(
    "How well is it rated?",
    el("p", `It runs from ${scaleText(d)}.`),
    error === null
      ? el("p", "None of these rows has a value for it.")
      : [el("p", "The model’s typical error is ", figure("error", error), ". That of always answering the average is ", figure("guess", guess), "."), measuredOn(known)],
  );
}

function patternCard(d) {
  const { activeRows, closest } = data.concepts[d];
  const title = "What does it stand for?";
  if (!activeRows) {
    const why = "The model has room for more patterns than it needs, and this one is active in none of these rows. So there are no rows to show, and it tells nothing about any of them.";
    return card(title, el("p", { id: "active" }, why));
  }
  const isTableOrText = Object.values(data.rows).some(({ text, values }) => text !== undefined || values);
  return card(
    title,
    el("p", { id: "description" }, goesWith(d) ?? (isTableOrText ? "No column or word clearly goes with it" : "Only the rows where it is strongest can tell"), "."),
    el("p", { id: "active" }, `It is active in ${outOf(activeRows, data.rowCount)} of these rows.`),
    closest
      ? el("p", { id: "closest" }, "The named concept most like it is ", conceptLink(closest[0]), `. Their likeness is ${closest[1].toFixed(2)}, where 0 is unrelated and 1 is the same.`)
      : el("p", { id: "closest" }, "No named concept is like it."),
  );
}

function roleCards(d) {
  const one = data.concepts[d];
  if (!TASK.isEstimate) return ["for", "against"].map((side) => leaningCard(one, side, `What does it speak ${side}?`, classLink));
  const [side, verb] = one.for.length ? ["for", "raises"] : ["against", "lowers"];
  return leaningCard(one, side, "What does more of it do?", () => `It ${verb} the ${CLASS}${IN_POINTS && ", in points"}`);
}

function conceptExhibits(d) {
  const { missed, falseAlarms, strongest, activeRows } = data.concepts[d];
  const caption = ({ row, value, recorded }) => {
    const { truth } = data.rows[row];
    const seen = isNamed(d) ? `The model gave it ${scaleOf(d) ? rated(d, value) : presence(value)}. ` : `Strength ${value.toFixed(2)}. `;
    return [seen, recorded !== undefined && `${RECORDED}: ${ratedExactly(recorded)}. `, truth !== undefined && [`${capital(CLASS)}: `, classLink(truth)]];
  };
  const [low, high] = scaleOf(d)
    ? [["Where it is too low", "The rows that the model rates furthest below the record."], ["Where it is too high", "The rows that it rates furthest above the record."]]
    : [["Where it is missed", `${RECORDED} with it, but the model saw least of it.`], ["False alarms", `${RECORDED} without it, but the model saw most of it.`]];
  return [
    exhibits(...low, missed, caption),
    exhibits(...high, falseAlarms, caption),
    exhibits("Where it is strongest", "The rows on which the model sees most of it.", strongest, caption),
    activeRows > 0 && !strongest.length && !data.rowsAreCut && el("p", "None of the rows where it is active has a photograph to show."),
  ];
}

function conceptView(d) {
  const { missed, falseAlarms, strongest, counts, activeRows } = data.concepts[d];
  const hasMaps = [missed, falseAlarms, strongest].flat().some((exhibit) => exhibit.map);
  const shading = el("input", { type: "checkbox", checked: "", onchange: () => view.classList.toggle("unshaded", !shading.checked) });
  const category = JUDGED.find(({ topic }) => topic?.members.includes(d));
  const view = el(
    "div",
    backButton(),
    el("h2", conceptName(d)),
    standing(judgedConcept(d)),
    category && el("p", "It is one value of ", link(category.route, category.name), ", and its figures are for having it in place of the others."),
    el("div.cards", !isNamed(d) ? patternCard(d) : counts ? recognitionCard(d) : ratingCard(d), activeRows !== 0 && roleCards(d)),
    activeRows !== 0 && el("p.quiet", LEANINGS),
    hasMaps && el("div.note", el("label.inline", shading, "Show where it looks"), el("p", MAP_CAVEAT)),
    conceptExhibits(d),
    roomNote(),
  );
  return view;
}

function categoryView(t) {
  const judged = JUDGED.find(({ topic }) => topic === data.topics[t]);
  const { known, right, guess, topic } = judged;
  const value = (d) => judgedLine({ ...judgedConcept(d), name: memberName(d) });
  const scores = known > 0
    ? [el("p", "The model gives the right one on ", el("b", { id: "right" }, outOf(right, known)), `. Always giving the commonest would get ${percent(guess)}.`), measuredOn(known)]
    : el("p", "None of these rows says which it has.");
  return el(
    "div",
    backButton(),
    el("h2", judged.name),
    standing(judged),
    card("How well is it recognised?", el("p", `A row has exactly one of its ${topic.members.length} values.`), scores),
    el("ul.lines.card", topic.members.map(value)),
  );
}

// Which way a concept pushes an answer. A class's view and a concept's show the same figures.

const LEANINGS = [
  `Each figure is what ${TASK.isEstimate ? `the ${CLASS}` : `a ${CLASS}`} gains${TASK.hasRivals ? " over the others" : ""} when a concept is present and not absent`,
  data.concepts.some((concept) => concept.scale) ? ", or at the top of its scale and not the bottom" : "",
  `, on average over the rows. ${POINTS}`,
].join("");

// `side` is "for" or "against", and `linkTo` names what is at the other end of each leaning.
function leaningCard(entry, side, title, linkTo) {
  const largest = Math.max(...[...entry.for, ...entry.against].map(([, points]) => Math.abs(points)));
  const line = ([other, points, otherWay]) => {
    const remarks = [linkTo === conceptLink && goesWith(other), otherWay && `It varies: the other way in ${otherWay}% of rows`];
    return measure([linkTo(other), remarks.filter(Boolean).map((text) => el("small.quiet", text))], Math.abs(points) / largest, signed(points));
  };
  return card(title, entry[side].length ? el(`ul.measures.${side}`, { id: side }, entry[side].map(line)) : el("p", "Nothing, on average."));
}

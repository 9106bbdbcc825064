// The reasons for an answer: a line for each choice, and for all that the reader cannot correct.
// A question is the class to explain and its rival, which is null for one label of several.

const PATTERNS_SHOWN = 5;

// `points` gives the line's part in the answer to a question, and `refresh` brings its own parts up to date.
function reason({ name, title, points, facts, control, extra, refresh }) {
  const [weight, figure] = [el("span.weight"), el("b.points")];
  const node = el("li.reason", el("div.about", el("div.title", title), el("div.facts", facts)), el("div.control", control), weight, figure, extra);
  const show = (question, own, largest) => {
    fill(weight, signedBar(own / largest));
    fill(figure, signed(own));
    refresh?.(question);
  };
  return { name, points, node, show };
}

const pointsOf = (decision, concepts) => ({ explained, rival }) => sum(concepts.map((d) => decision.contribution(d, explained, rival)));

// A button that opens, in the line itself, where in the photograph the model finds a concept.
function whereItLooks(decision, { name, members }) {
  const { row, maps } = decision.example;
  if (!maps) return [];
  const panel = el("div.where", { hidden: "" });
  const toggle = () => {
    const [d, size] = [strongestOf(members, (member) => decision.values[member]), data.mapSize[0] * data.mapSize[1]];
    const levels = unpack(Uint8Array, maps).subarray(d * size, (d + 1) * size);
    fill(panel, picture(row, levels), el("p", "Where the model looks for ", conceptLink(d), ". ", MAP_CAVEAT));
    panel.hidden = !panel.hidden;
    panel.scrollIntoView({ block: "nearest" });
    opener.ariaExpanded = String(!panel.hidden);
  };
  const opener = assign(button(toggle, "Where?"), { class: "small", "aria-expanded": "false", "aria-label": `Where? ${name}` });
  return [opener, panel];
}

function choiceReason(decision, choice, onChange) {
  const { name, members } = choice;
  const [control, refreshControl] = (members.length > 1 ? groupControl : switchControl)(decision, choice, onChange);
  const [opener, panel] = whereItLooks(decision, choice);
  const unlearned = members.filter(isUnlearned).length;
  const groupMark = unlearned > 0 && badge("bad", unlearned < members.length ? "partly not learned" : "not learned");
  const correctedMark = el("span.badge.corrected", "corrected");
  const hasLabels = decision.labels.some((label) => !Number.isNaN(label));
  const line = reason({
    name,
    title: [members.length > 1 ? [el("span.label", name), " ", groupMark] : conceptLink(members[0]), " ", correctedMark, " ", opener],
    points: pointsOf(decision, members),
    facts: [
      el("span.seen", el("span.quiet", "Model sees "), seenByModel(decision, choice)),
      hasLabels && el("span.record", el("span.quiet", `${RECORDED} `), onRecord(decision, choice)),
    ],
    control,
    extra: panel,
    refresh: () => {
      refreshControl();
      correctedMark.hidden = !members.some((d) => decision.corrections.has(d));
      line.node.classList.toggle("changed", !correctedMark.hidden);
    },
  });
  return line;
}

function patternsReason(decision) {
  const patterns = range(data.concepts.length).slice(data.named);
  const list = el("ul.plain");
  const refresh = (question) => {
    const terms = patterns.map((d) => [d, pointsOf(decision, [d])(question)]).filter(([, points]) => points);
    const largest = sortedBy(terms, ([, points]) => -Math.abs(points)).slice(0, PATTERNS_SHOWN);
    fill(list, largest.map(([d, points]) => el("li", conceptLink(d), ` ${signed(points)}`)));
  };
  const facts = el("details", el("summary.quiet", "See the largest"), list);
  return reason({ name: "Unnamed patterns", title: el("span.label", "Unnamed patterns"), points: pointsOf(decision, patterns), facts, refresh });
}

// `parts` holds a number for each class.
function fixedReason(name, about, parts) {
  const points = ({ explained, rival }) => parts[explained] - (rival === null ? 0 : parts[rival]);
  return reason({ name, title: el("span.label", name), points, facts: el("span.quiet", about) });
}

// Those that the reader cannot correct. With the choices' points, theirs add up to the whole.
function otherReasons(decision) {
  const { bias, residual } = decision;
  return [
    data.concepts.length > data.named && patternsReason(decision),
    residual.length > 0 && fixedReason("Outside any concept", "Read straight from the row; no concept explains it", residual),
    bias.some(Boolean) && fixedReason("Starting point", "Where the model stands before it counts any concept", bias),
  ].filter(Boolean);
}

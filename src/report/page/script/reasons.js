// The reasons for an answer: a line for each topic, and for all that the reader cannot correct.
// No line changes its height as the reader works, since that would move the lines below it.

const PATTERNS_SHOWN = 3;

// `points` gives the line's part in the answer to a question, and `refresh` brings its own parts up to date.
function reason({ name, title, points, facts, control, extra, refresh, isLevel }) {
  const [weight, figure] = [el("span.weight"), el("b.points")];
  const node = el("li.reason", el("div.about", el("div.title", title), el("div.facts", facts)), el("div.control", control), weight, figure, extra);
  const show = (state, own, largest) => {
    fill(weight, !isLevel && signedBar(own / largest));
    fill(figure, isLevel && TASK.isScore ? estimated(own) : signed(own));
    refresh?.(state);
  };
  return { name, points, node, show };
}

// A button that opens, in the line itself, where in the photograph the model finds a concept.
function whereItLooks(decision, topic) {
  const { row, maps } = decision.example;
  if (!maps) return [];
  const panel = el("div.where", { hidden: "" });
  const toggle = () => {
    const [d, size] = [strongestOf(topic.members, decision.seen), data.mapSize[0] * data.mapSize[1]];
    const levels = unpack(Uint8Array, maps).subarray(d * size, (d + 1) * size);
    fill(panel, picture(row, levels), el("p", "Where the model looks for ", conceptLink(d), ". ", MAP_CAVEAT));
    panel.hidden = !panel.hidden;
    panel.scrollIntoView({ block: "nearest" });
    opener.ariaExpanded = String(!panel.hidden);
  };
  const opener = assign(button(toggle, "Where?"), { class: "small", "aria-expanded": "false", "aria-label": `Where? ${topicName(topic)}` });
  return [opener, panel];
}

// `onChange` hears which line was used.
function topicReason(decision, topic, onChange) {
  const [{ members }, name] = [topic, topicName(topic)];
  const [control, refreshControl] = controlFor(decision, topic, () => onChange(line.node));
  const [opener, panel] = whereItLooks(decision, topic);
  const unlearned = members.filter(isUnlearned).length;
  const groupMark = unlearned > 0 && badge("bad", unlearned < members.length ? "partly not learned" : "not learned");
  const mark = el("span.badge.state");
  const fact = (kind, words, ...rest) => el(`span.${kind}`, el("span.quiet", `${words} `), rest);
  const scale = scaleOf(members[0]) && el("span.quiet.scale", ` ${scaleText(members[0])}`);
  const line = reason({
    name,
    title: [el("span", members.length > 1 ? [el("span.label", name), " ", groupMark] : conceptLink(members[0]), scale, " ", opener), mark],
    facts: [
      fact("seen", "Model sees", seenByModel(decision, topic)),
      decision.hasLabels && fact("record", RECORDED, onRecord(decision, topic), differs(decision, topic) && [" ", badge("unsure", "differs")]),
    ],
    control,
    extra: panel,
    refresh: ({ next }) => {
      refreshControl();
      control.ariaLabel = `${decision.isWhatIf ? "Suppose" : "Correct"} ${members.length > 1 ? name : conceptText(members[0])}`;
      const changed = decision.isAnswered(topic) && (decision.isWhatIf ? "supposed" : "corrected");
      const text = control.ariaInvalid === "true" ? "off the scale" : changed || (topic === next && "check next");
      fill(mark, text).dataset.state = text || "";
      line.node.classList.toggle("changed", Boolean(changed));
    },
  });
  return line;
}

function patternsReason(decision) {
  const list = el("ul.patterns");
  let largest = [];
  const refresh = ({ question, isSorted }) => {
    const pointsOf = (d) => decision.effect([d], question);
    if (isSorted) largest = sortedBy(PATTERNS.filter(pointsOf), (d) => -Math.abs(pointsOf(d))).slice(0, PATTERNS_SHOWN);
    const line = (d) => {
      const [isAbove, { description }] = [decision.values[d] > USUAL[d], data.concepts[d]];
      const likeness = description.length
        ? `${isAbove ? "More" : "Less"} like rows with: ${description.join("; ")}`
        : `${isAbove ? "Stronger" : "Weaker"} than ${data.usual ? "usual" : "0"}`;
      return el("li", conceptLink(d, `Pattern ${d - data.named}`), el("span.quiet", likeness), el("b", signed(pointsOf(d))));
    };
    fill(list, largest.map(line));
  };
  const name = "Unnamed patterns";
  return reason({ name, title: el("span.label", name), points: (question) => decision.effect(PATTERNS, question), extra: list, refresh });
}

function plainReason(name, about, points, isLevel) {
  return reason({ name, title: el("span.label", name), points, facts: el("span.quiet", about), isLevel });
}

// Those that the reader cannot correct, but for the starting point.
function otherReasons(decision) {
  const { residual } = decision;
  return [
    PATTERNS.length > 0 && patternsReason(decision),
    residual.length > 0 && plainReason("Outside any concept", "Read straight from the row; no concept explains it", (question) => leadOf(residual, question)),
  ].filter(Boolean);
}

const startingPoint = () => plainReason("Starting point", data.usual ? "With every concept as usual" : "With every concept off", null, true);

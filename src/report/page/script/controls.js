// The controls that change a topic. Each gives its element, and a function that makes it show the
// reader's values as they now are.

function switchControl(decision, { members: [d] }, onChange) {
  const { edits } = decision;
  const option = (text, value) => {
    const toggle = () => {
      setMembers(decision, [d], () => (edits.get(d) === value ? NaN : value));
      onChange();
    };
    return button(toggle, text);
  };
  const [yes, no] = [option("Yes", 1), option("No", 0)];
  const refresh = () => {
    yes.ariaPressed = String(edits.has(d) && isOn(edits.get(d)));
    no.ariaPressed = String(edits.has(d) && !isOn(edits.get(d)));
  };
  return [el("span.switch", { role: "group" }, yes, no), refresh];
}

// Each of `choices` is its text, and what gives each member's value.
function menuControl(decision, topic, choices, onChange) {
  const recorded = knownOf(decision, topic).length ? [[`As ${RECORDED.toLowerCase()}`, (d) => decision.labels[d]]] : [];
  const options = [["Unchanged", () => NaN], ...choices, ...recorded];
  const menu = select(options.map(([text], place) => [place, text]), (place) => {
    setMembers(decision, topic.members, options[place][1]);
    onChange();
  });
  const holds = ([, valueFor]) => topic.members.every((d) => Object.is(decision.edits.get(d) ?? NaN, valueFor(d)));
  const refresh = () => {
    if (!holds(options[menu.value])) menu.value = options.findIndex(holds);
  };
  return [menu, refresh];
}

function groupControl(decision, topic, onChange) {
  const values = topic.members.map((on) => [conceptText(on, memberName(on)), (d) => Number(d === on)]);
  return menuControl(decision, topic, topic.attribute ? values : [...values, ["None of these", () => 0]], onChange);
}

function ratingControl(decision, topic, onChange) {
  const [d] = topic.members;
  const steps = range(spanOf(d) + 1).map((step) => [precise(scaleOf(d).low + step), () => Math.fround(step / spanOf(d))]);
  return menuControl(decision, topic, steps, onChange);
}

// A value outside the scale is refused, and leaves the model's own.
function measureControl(decision, { members: [d] }, onChange) {
  const [min, max] = [scaleOf(d).low, scaleOf(d).high].map((end) => Number(end.toPrecision(7)));
  const field = el("input", { type: "number", min, max, step: "any", placeholder: scaleText(d) });
  const typed = () => (field.validity.valid ? inward(d, field.valueAsNumber) : NaN);
  field.oninput = () => {
    setMembers(decision, [d], typed);
    onChange();
  };
  const refresh = () => {
    const value = decision.edits.get(d) ?? NaN;
    if (!Object.is(value, typed())) field.value = Number.isNaN(value) ? "" : Math.min(max, Math.max(min, Number(outward(d, value).toPrecision(5))));
    field.ariaInvalid = String(!field.validity.valid);
  };
  return [field, refresh];
}

function controlFor(decision, topic, onChange) {
  const scale = scaleOf(topic.members[0]);
  const make = topic.members.length > 1 ? groupControl : !scale ? switchControl : scale.steps ? ratingControl : measureControl;
  return make(decision, topic, onChange);
}

// Whether a change corrects the model, or supposes another row.
function modeChooser(decision, onChange) {
  if (!data.whatIf) {
    const why = data.usual ? "This model is too large for the page to work out a what-if." : "A model from an older release has no what-if.";
    return el("p", "Say what a concept really is, and the answer follows. ", el("span.quiet", why));
  }
  const option = (isWhatIf, title, meaning) => {
    const onchange = () => {
      decision.isWhatIf = isWhatIf;
      onChange();
    };
    return el("label", el("input", { type: "radio", name: "mode", checked: !isWhatIf && "", onchange }), el("b", title), el("small", meaning));
  };
  const follows = CARRIED ? "the unnamed patterns shift with it" : "this model answers as for a correction";
  return el(
    "fieldset.modes",
    el("legend", "When you change a concept below, you:"),
    option(false, "Correct the model", "It misread this row. Nothing else about the row changes."),
    option(true, "Ask what if", `Suppose the row itself were different: ${follows}. This follows correlations in past rows, and is no proof of cause.`),
  );
}

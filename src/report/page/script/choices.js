// The things that a reader can correct. Concepts that share the text before "::" are one choice.

const CHOICES = (() => {
  const byGroup = new Map();
  for (const d of range(data.named)) {
    const [group, ...rest] = data.concepts[d].name.split("::");
    const key = rest.length ? group : d;
    if (!byGroup.has(key)) byGroup.set(key, { name: readable(group), members: [] });
    byGroup.get(key).members.push(d);
  }
  const named = ({ name, members }) => ({ name: members.length > 1 ? name : conceptName(members[0]), members });
  return [...byGroup.values()].map(named);
})();

const memberName = (d) => readable(data.concepts[d].name.split("::").slice(1).join("::"));
const isOn = (value) => value > 0.5;
const strongestOf = (members, valueOf) => sortedBy(members, (d) => -valueOf(d))[0];

function seenByModel({ values }, { members }) {
  if (members.length === 1) return `${isOn(values[members[0]]) ? "yes" : "no"} (${presence(values[members[0]])})`;
  const seen = (d) => [conceptLink(d, memberName(d)), ` (${presence(values[d])})`];
  const on = sortedBy(members.filter((d) => isOn(values[d])), (d) => -values[d]);
  return on.length ? joined(on.map(seen)) : ["none clearly; nearest is ", seen(strongestOf(members, (d) => values[d]))];
}

function onRecord({ values, labels }, { members }) {
  const known = members.filter((d) => !Number.isNaN(labels[d]));
  if (!known.length) return "unknown";
  // A label may be a share, such as the part of the raters who saw the concept.
  const share = (d) => (labels[d] % 1 ? ` (${percent(labels[d])})` : "");
  const on = known.filter((d) => isOn(labels[d]));
  const none = known.length < members.length ? "none of those known" : "none";
  const words = members.length === 1
    ? [on.length ? "yes" : "no", share(members[0])]
    : on.length ? joined(on.map((d) => [conceptLink(d, memberName(d)), share(d)])) : none;
  return [words, known.some((d) => isOn(labels[d]) !== isOn(values[d])) && [" ", badge("unsure", "differs")]];
}

function giveLabels({ corrections, labels }, members) {
  for (const d of members) {
    if (Number.isNaN(labels[d])) corrections.delete(d);
    else corrections.set(d, labels[d]);
  }
}

// Each control gives its element, and a function that makes it show the corrections as they now are.
function switchControl({ corrections }, { members: [d] }, onChange) {
  const option = (text, value) => {
    const toggle = () => {
      if (corrections.get(d) === value) corrections.delete(d);
      else corrections.set(d, value);
      onChange();
    };
    return button(toggle, text);
  };
  const [yes, no] = [option("Yes", 1), option("No", 0)];
  const refresh = () => {
    yes.ariaPressed = String(corrections.has(d) && isOn(corrections.get(d)));
    no.ariaPressed = String(corrections.has(d) && !isOn(corrections.get(d)));
  };
  return [el("span.switch", { role: "group", "aria-label": `Correct ${conceptText(d)}` }, yes, no), refresh];
}

function groupControl(decision, { name, members }, onChange) {
  const { corrections, labels } = decision;
  const hasLabels = members.some((d) => !Number.isNaN(labels[d]));
  const options = [
    ["own", "Not corrected"],
    ...members.map((d) => [d, conceptText(d, memberName(d))]),
    ["none", "None of these"],
    ...(hasLabels ? [["labels", `As ${RECORDED.toLowerCase()}`]] : []),
  ];
  const menu = select(options, (choice) => {
    if (choice === "labels") giveLabels(decision, members);
    else members.forEach((d) => (choice === "own" ? corrections.delete(d) : corrections.set(d, Number(choice === String(d)))));
    onChange();
  });
  const isSetTo = (choice) => members.every((d) => corrections.get(d) === Number(choice === String(d)));
  const refresh = () => {
    if (!members.some((d) => corrections.has(d))) menu.value = "own";
    else if (!isSetTo(menu.value) || menu.value === "own") menu.value = "labels";
  };
  return [assign(menu, { "aria-label": `Correct ${name}` }), refresh];
}

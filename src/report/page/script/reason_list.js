// Keeps the reasons in order of size, without taking the focus or the line from under the reader.

const REASONS_SHOWN = 12;

// Puts `nodes` in `list`. The one that holds the focus is never moved, since moving would drop it.
function arrange(list, nodes) {
  const fixed = nodes.findIndex((node) => node.contains(document.activeElement));
  if (fixed < 0) return fill(list, nodes);
  [...list.children].filter((child) => child !== nodes[fixed]).forEach((child) => child.remove());
  nodes[fixed].before(...nodes.slice(0, fixed));
  nodes[fixed].after(...nodes.slice(fixed + 1));
}

function reasonList(decision, onChange) {
  let [limit, question] = [REASONS_SHOWN, null];
  const [list, rest] = [el("ul.reasons"), el("p.quiet", { id: "rest", role: "status" })];
  const input = searchBox(() => show(question));
  const more = button(() => {
    const before = new Set(list.children);
    limit += PAGE_LENGTH;
    show(question);
    [...list.children].find((node) => !before.has(node))?.querySelector("a, button, select")?.focus();
  }, "Show more");

  // A large model has thousands of choices, so a line is made only when it is first shown.
  const choices = CHOICES.map((choice) => ({
    name: [choice.name, ...choice.members.map(memberName)].join(" "),
    points: pointsOf(decision, choice.members),
    make: () => choiceReason(decision, choice, () => {
      touched.add(choice);
      onChange();
    }),
    choice,
  }));
  const others = otherReasons(decision).map((line) => ({ ...line, line }));
  // A line that the reader has used stays in the list, however small it becomes.
  const touched = new Set();

  function show(newQuestion) {
    question = newQuestion;
    const all = [...choices, ...others].map((entry) => ({ entry, points: entry.points(question) }));
    const ordered = sortedBy(all, ({ points }) => -Math.abs(points));
    const matches = matcher(input.value);
    const found = ordered.filter(({ entry }) => matches(entry.name));
    const shown = found.filter(({ entry }, rank) => rank < limit || !entry.choice || touched.has(entry.choice));
    for (const { entry, points } of shown) (entry.line ??= entry.make()).show(question, points, Math.abs(ordered[0].points) || 1);
    arrange(list, shown.map(({ entry }) => entry.line.node));

    const total = (lines) => sum(lines.map(({ points }) => points));
    const left = `${counted(all.length - shown.length, "more reason")}, with ${signed(total(all) - total(shown))} points between them.`;
    fill(rest, found.length ? shown.length < all.length && left : `No concept has “${input.value}” in its name.`);
    more.hidden = shown.length === found.length;
  }

  const search = CHOICES.length > REASONS_SHOWN / 2 && labelled("Find a concept", input);
  return { search, nodes: [list, rest, more], show };
}

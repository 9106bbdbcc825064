// The reasons in order of size. A correction leaves every line where it is; only the reader sorts them again.

const REASONS_SHOWN = 12;

function reasonList(decision, onChange) {
  let [limit, state, shown, found] = [REASONS_SHOWN, null, new Set(), []];
  const [list, rest, start] = [el("ul.reasons"), el("p.quiet", { id: "rest", role: "status" }), startingPoint()];
  const input = searchBox(() => show(state, true));
  const more = button(() => {
    const added = found.filter((entry) => !shown.has(entry)).slice(0, PAGE_LENGTH);
    limit += PAGE_LENGTH;
    append(added);
    show(state);
    added[0].line.node.querySelector("a, button, select")?.focus();
  }, "Show more");

  // A large model has thousands of topics, so a line is made only when it is first shown.
  const entryOf = (topic) => ({
    name: [topicName(topic), ...topic.members.map(memberName)].join(" "),
    points: (question) => decision.effect(topic.members, question),
    differs: differs(decision, topic),
    topic,
  });
  const entries = [...data.topics.map(entryOf), ...otherReasons(decision).map((line) => ({ ...line, line }))];
  const entryFor = (topic) => entries.filter((entry) => entry.topic === topic);

  function append(added) {
    for (const entry of added.filter((own) => !shown.has(own))) {
      entry.line ??= topicReason(decision, entry.topic, onChange);
      list.append(entry.line.node);
      shown.add(entry);
    }
  }

  function sort(points) {
    found = matching(input.value, sortedBy(entries, (entry) => -Math.abs(points.get(entry))), (entry) => entry.name);
    // A concept that the model missed has next to no effect, though correcting it may change the answer.
    const disputed = found.filter(({ differs, topic }) => differs || (topic && decision.isAnswered(topic)));
    const wanted = new Set([...found.slice(0, limit), ...disputed.slice(0, 2 * PAGE_LENGTH), ...entryFor(state.next)]);
    shown = new Set();
    fill(list, !input.value && start.node);
    append(found.filter((entry) => !entry.topic || wanted.has(entry)));
  }

  // `now` holds the question, and the topic to check next.
  function show(now, isSorted = false) {
    state = now;
    const points = new Map(entries.map((entry) => [entry, entry.points(state.question)]));
    if (isSorted) sort(points);
    const largest = [...points.values()].reduce((most, own) => Math.max(most, Math.abs(own)), 0) || 1;
    for (const entry of shown) entry.line.show({ ...state, isSorted }, points.get(entry), largest);
    start.show(state, leadOf(decision.answer.logits, state.question) - sum([...points.values()]));

    const hidden = entries.filter((entry) => !shown.has(entry));
    const disputed = hidden.filter((entry) => entry.differs).length;
    const left = `${counted(hidden.length, "more reason")}, with ${signed(sum(hidden.map((entry) => points.get(entry))))}${IN_POINTS} between them.`;
    fill(rest, found.length ? hidden.length > 0 && [left, disputed > 0 && ` The record differs on ${whole(disputed)} of them.`] : `No concept has “${input.value}” in its name.`);
    more.hidden = found.every((entry) => shown.has(entry));
  }

  // Takes the reader to a topic's control.
  function reveal(topic) {
    const [entry] = entryFor(topic);
    append([entry]);
    show(state);
    entry.line.node.querySelector(".control :is(button, select, input)").focus();
  }

  const search = data.topics.length > REASONS_SHOWN / 2 && labelled("Find a concept", input);
  return { search, nodes: [list, rest, more], show, reveal };
}

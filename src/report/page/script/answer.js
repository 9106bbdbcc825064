// What the model answers on an example: in a few lines that stay in sight, and class by class.

const NAMES_PINNED = 3;

const saysOf = (answer, k) => (answer.chosen.includes(k) ? "yes" : "no");
// The record is of the row as it is, so it cannot judge a what-if.
const isSupposed = (decision) => decision.isWhatIf && decision.edits.size > 0;

function labelOutcome(decision, k) {
  const [has, said] = [hasClass(decision.example, k), decision.answer.chosen.includes(k)];
  if (isSupposed(decision)) return null;
  if (has === null) return badge("plain", "not recorded");
  if (has === said) return badge("good", "right");
  return badge("bad", has ? "wrong: missed" : "wrong: false alarm");
}

function someOf(texts, separator = ", ") {
  const rest = texts.length - NAMES_PINNED;
  return rest > 1 ? `${texts.slice(0, NAMES_PINNED).join(separator)} and ${rest} more` : texts.join(separator);
}

// The answer in a word or two, and then how sure it is.
function answerWords(answer, { explained }) {
  const { chosen, probabilities, estimate } = answer;
  if (TASK.isScore) return [estimated(estimate), ""];
  if (TASK.isSeveral) return [`${capital(saysOf(answer, explained))} to “${className(explained)}”`, `${chance(probabilities[explained])} likely to apply`];
  const [name, likely] = [className(chosen[0]), chance(probabilities[chosen[0]])];
  return TASK.isEstimate ? [`Expected grade ${estimated(estimate)}`, `(likeliest: ${name}, at ${likely})`] : [name, `${likely} likely`];
}

function answerLine(decision, question) {
  const { example, edits, answer } = decision;
  const [name, sureness] = answerWords(answer, question);
  const among = decision.isPartial && edits.size && TASK.hasRivals ? ` among ${decision.followed.length} classes` : "";
  const isJudged = example.truth !== null && !isSupposed(decision);
  const outcome = isJudged && el("span", { id: "outcome" }, outcomeBadge(example, answer));
  const showsRecord = isJudged && (TASK.isEstimate || (TASK.hasRivals && mistakes(example, answer).length > 0));
  return el(
    "p",
    el("span.quiet", isSupposed(decision) ? "If the row were so: " : edits.size ? "Corrected: " : "Answer: "),
    // First, since a long name may be cut short.
    TASK.isSeveral && outcome && [outcome, " "],
    el("b", { id: "answer" }, name),
    " ",
    el("span", { id: "confidence" }, sureness, among),
    " ",
    !TASK.isSeveral && outcome,
    showsRecord && el("span.quiet", ` Recorded: ${recordOf(example)}.`),
  );
}

function beforeLine(decision, question) {
  const { example, own, answer, followed } = decision;
  const [name, sureness] = answerWords(own, question);
  const fault = (k) => (!isSupposed(decision) && hasClass(example, k) === !answer.chosen.includes(k) ? " (wrong)" : "");
  const changed = TASK.isSeveral ? followed.filter((k) => k !== question.explained && saysOf(own, k) !== saysOf(answer, k)) : [];
  const before = TASK.isSeveral ? `${saysOf(own, question.explained)}, ${chance(own.probabilities[question.explained])}` : TASK.hasRivals ? `${name}, ${sureness}` : estimated(own.estimate);
  return el(
    "p",
    { id: "before" },
    el("span.quiet", `${decision.isWhatIf ? "As it is" : "Before"}: ${before}. `),
    changed.length > 0 && el("b", { id: "changed" }, `Also changed: ${someOf(changed.map((k) => `“${className(k)}” to ${saysOf(answer, k)}${fault(k)}`))}.`),
  );
}

// What cannot be ruled out, and whether a person should look at the row.
function possibleLine(decision) {
  const { example, answer } = decision;
  const possible = TASK.possible(answer, data.promise.limits);
  const isUnusual = data.rows[example.row].unusual;
  if (TASK.isScore) return el("p", { id: "possible" }, `Nine times in ten, from ${possible.map(estimated).join(" to ")}. `, isUnusual && badge("unsure", "unusual row"));
  const names = (TASK.isEstimate ? possible : sortedBy(possible, (k) => -answer.probabilities[k])).map(className);
  const isSettled = TASK.settles(possible);
  const list = TASK.isEstimate && !isSettled ? `${names[0]} to ${names.at(-1)}` : someOf(names);
  const open = TASK.isSeveral ? (isSettled ? "No label is in doubt" : `In doubt: ${list}`) : `${isSettled ? "Only" : "Still"} possible at ${percent(data.promise.share)}: ${list}`;
  const mark = isSettled && !isUnusual ? el("span.badge", "settled") : badge("unsure", isUnusual ? "unusual: for a person" : "for a person");
  return el("p", { id: "possible" }, open, ". ", !isSupposed(decision) && mark);
}

function pinnedLines(decision, question) {
  return [answerLine(decision, question), data.promise && possibleLine(decision), decision.edits.size > 0 && beforeLine(decision, question)];
}

// The likeliest classes, and any that are recorded, chosen, explained or still possible.
function ranking(decision, { explained, rival }, onAsk) {
  const { example, answer } = decision;
  const possible = new Set(data.promise ? TASK.possible(answer, data.promise.limits).slice(0, PAGE_LENGTH) : []);
  const matters = (k, rank) => rank < TASK.ranked || [explained, rival].includes(k) || hasClass(example, k) || answer.chosen.includes(k) || possible.has(k);
  const line = (k) => {
    const isAsked = k === (TASK.isSeveral ? explained : rival);
    const text = (TASK.isSeveral ? ["Why?", "Explained"] : ["Compare", "Compared"])[Number(isAsked)];
    const attributes = { "aria-pressed": String(isAsked), "aria-label": `${text} ${className(k)}`, "data-class": k };
    const marks = TASK.isSeveral
      ? [el("span", `Says ${saysOf(answer, k)} `), labelOutcome(decision, k)]
      : hasClass(example, k) && badge("good", `recorded ${CLASS}`);
    const canAsk = TASK.isSeveral || (TASK.hasRivals && k !== explained && decision.followed.length > 2);
    const probability = answer.probabilities[k];
    const name = el("span.name", classLink(k), " ", el("span.marks", marks), possible.has(k) && el("span.quiet.open", TASK.isSeveral ? " in doubt" : " possible"));
    return el("li.ranked", name, bar(probability), el("b", chance(probability)), canAsk && assign(button(() => onAsk(k), text), attributes));
  };
  const all = TASK.isEstimate ? range(data.classNames.length) : decision.followed;
  const shown = sortedBy(all, (k) => -answer.probabilities[k]).filter(matters);
  // Labels do not compete, and grades have an order, so they keep their places as their probabilities move.
  return (TASK.hasRivals ? shown : sortedBy(shown, (k) => k)).map(line);
}

// What the model answers on an example: in one line that stays in sight, and class by class.

function labelOutcome(example, answer, k) {
  const [has, said] = [hasClass(example, k), answer.chosen.includes(k)];
  if (has === null) return badge("plain", "not recorded");
  if (has === said) return badge("good", "right");
  return badge("bad", has ? "wrong: missed" : "wrong: false alarm");
}

const saysOf = (answer, k) => (answer.chosen.includes(k) ? "yes" : "no");

function answerLine(decision, answer, explained) {
  const { example, corrections } = decision;
  const k = !TASK.hasRivals ? explained : answer.chosen[0];
  const own = decision.answer(new Map());
  const name = (one) => (!TASK.hasRivals ? `${capital(saysOf(one, k))} to “${className(k)}”` : className(one.chosen[0]));
  const likelihood = (one) => chance(one.probabilities[!TASK.hasRivals ? k : one.chosen[0]]);
  const likely = !TASK.hasRivals ? "likely to apply" : "likely";
  const isWrong = TASK.hasRivals && hasClass(example, k) === false;
  const among = decision.isPartial && corrections.size && TASK.hasRivals ? ` among ${decision.classes.length} classes` : "";
  return [
    el(
      "p",
      el("span.quiet", corrections.size ? "Corrected answer " : "Answer "),
      el("b", { id: "answer" }, name(answer)),
      " ",
      el("span", { id: "confidence" }, `${likelihood(answer)} ${likely}${among}`),
      " ",
      !TASK.hasRivals ? labelOutcome(example, answer, k) : outcomeBadge(example, answer.chosen),
      isWrong && el("span.quiet", ` Recorded: ${classNames(example.truth)}.`),
    ),
    corrections.size > 0 && el("p.quiet", { id: "before" }, `Before: ${name(own)}, ${likelihood(own)} ${likely}.`),
  ];
}

// The likeliest classes, and any that are recorded, chosen or explained.
function ranking(decision, answer, { explained, rival }, onAsk) {
  const { example } = decision;
  const matters = (k, rank) => rank < TASK.ranked || [explained, rival].includes(k) || hasClass(example, k) || answer.chosen.includes(k);
  const line = (k) => {
    const isAsked = k === (!TASK.hasRivals ? explained : rival);
    const [ask, asked] = !TASK.hasRivals ? ["Why?", "Explained"] : ["Why not?", "Compared"];
    const text = isAsked ? asked : ask;
    const attributes = { "aria-pressed": String(isAsked), "aria-label": `${text} ${className(k)}`, "data-class": k };
    const marks = !TASK.hasRivals
      ? [el("span", `Says ${saysOf(answer, k)} `), labelOutcome(example, answer, k)]
      : hasClass(example, k) && badge("good", "recorded class");
    const action = (!TASK.hasRivals || k !== explained) && assign(button(() => onAsk(k), text), attributes);
    const probability = answer.probabilities[k];
    return el("li.ranked", el("span.name", classLink(k), " ", el("span.marks", marks)), bar(probability), el("b", chance(probability)), action);
  };
  const shown = answer.order.filter(matters);
  // Labels do not compete, so they keep their places as their probabilities move.
  return (!TASK.hasRivals ? sortedBy(shown, (k) => k) : shown).map(line);
}

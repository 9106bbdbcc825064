// What the reasons are reasons for: an output, and for a single class the rival that it is compared with.

// A correction keeps the sides where they are, so that no bar turns round. `asked` is the reader's choice.
function questionFor({ example, followed, own, answer }, asked) {
  if (TASK.isEstimate) return { explained: 0, rival: null };
  const likeliest = sortedBy(followed, (k) => -own.logits[k]);
  if (TASK.isSeveral) {
    const wrong = new Set(mistakes(example, own));
    return { explained: asked ?? likeliest.find((k) => wrong.has(k)) ?? likeliest[0], rival: null };
  }
  const explained = own.chosen[0];
  const rivals = [asked, ...answer.chosen, ...(example.truth ?? []), ...likeliest];
  return { explained, rival: rivals.find((k) => k !== explained && followed.includes(k)) ?? null };
}

// What the bars to the left speak for, and those to the right.
function sidesOf({ explained, rival }) {
  const [left, right] = TASK.isEstimate ? ["lower", "higher"] : rival === null ? ["for no", "for yes"] : [rival, explained].map((k) => `for ${className(k)}`);
  return [el("span", `◀ ${left}`), el("span", `${right} ▶`)];
}

function questionTitle(answer, question) {
  const { explained, rival } = question;
  if (TASK.isEstimate) return `What raises and lowers the ${CLASS}?`;
  if (rival === null) return `Why “${saysOf(answer, explained)}” to “${className(explained)}”?`;
  const [ahead, behind] = leadOf(answer.logits, question) < 0 ? [rival, explained] : [explained, rival];
  return `Why “${className(ahead)}”, and not “${className(behind)}”?`;
}

function meaningOfZero({ explained }) {
  if (TASK.isEstimate) return ` At 0, the expected grade is ${estimated(TASK.answer([0]).estimate)}.`;
  return TASK.isSeveral ? " Above 0, the answer is yes." : ` Above 0, “${className(explained)}” is ahead.`;
}

function totalSentence(answer, question) {
  const lead = el("b", { id: "lead" }, (TASK.isScore ? estimated : signed)(leadOf(answer.logits, question)));
  return ["The reasons add up to ", lead, `${IN_POINTS}.`, !TASK.isScore && meaningOfZero(question)];
}

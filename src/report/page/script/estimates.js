// The view of a score or a grade, which is judged by how far off it is.

// Grades whose names are no numbers are counted from 0.
function gradeNumbers() {
  const { numbers } = data.task.grades ?? {};
  const isPlain = !numbers || numbers.every((number, k) => Number(data.classNames[k]) === number);
  return !isPlain && el("p.quiet", `The expected grade counts “${className(0)}” as ${precise(numbers[0])}, and “${className(numbers.length - 1)}” as ${precise(numbers.at(-1))}.`);
}

// A grade has its name. A score has its own digits.
function recordedText(number) {
  const grade = data.task.grades?.numbers.indexOf(number) ?? -1;
  return grade < 0 ? precise(number) : className(grade);
}

function bandsCard({ bands }) {
  const recorded = ({ low, high }) => (low === high ? recordedText(low) : `${estimated(low)} to ${estimated(high)}`);
  const line = (band) => [recorded(band), whole(band.rows), estimated(band.predicted), estimated(band.error)];
  return card(
    "Where is it furthest off?",
    table(`By recorded ${CLASS}`, ["Recorded", "Rows", "Its average answer", "Typical error"], bands.map(line)),
    el("p.quiet", "A model that is unsure answers nearer the middle, so it is furthest off at the ends. The typical error is the root of the mean square."),
    gradeNumbers(),
  );
}

function estimatesView() {
  const [one] = data.outputs;
  const caption = ({ value, recorded }) => `Answer: ${estimated(value)}. Recorded: ${recordedText(recorded)}.`;
  return el(
    "div",
    el("h2", capital(CLASSES)),
    el(
      "div.cards.pair",
      data.fit && [fitCard(data.fit), bandsCard(data.fit)],
      leaningCard(one, "for", `What raises the ${CLASS}${IN_POINTS && ", in points"}?`, conceptLink),
      leaningCard(one, "against", "What lowers it?", conceptLink),
    ),
    el("p.quiet", LEANINGS),
    exhibits("Where it is too low", "The rows on which it is furthest below the record.", one.missed, caption),
    exhibits("Where it is too high", "The rows on which it is furthest above the record.", one.falseAlarms, caption),
    roomNote(),
  );
}

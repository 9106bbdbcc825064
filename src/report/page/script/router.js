// Shows the view that the address names. Each step of the browser's history keeps its own elements,
// so going back finds a list as it was left: its search, its place and its focus.

const MOST_VISITS = 60;
const visits = new Map();
// Tells this load's steps from those of an earlier load, which the history still holds.
const loadedAt = Date.now();
let visitCount = 0;
let current = null;
const reminder = document.getElementById("reminder");

// `views` maps the part of a route before the slash to its tab, and to what makes its element.
function showRoute(views) {
  const [name, number] = location.hash.slice(1).split("/");
  const view = Object.hasOwn(views, name) && views[name].has(Number(number)) ? views[name] : views.summary;
  const [isFirst, seen] = [current === null, visits.get(history.state)];
  current = seen ?? { node: view.make(Number(number)), scroll: 0 };
  if (!seen) {
    history.replaceState(`${loadedAt}.${visitCount++}`, "");
    visits.set(history.state, current);
    if (visits.size > MOST_VISITS) visits.delete(visits.keys().next().value);
  }
  // The summary and the modeller's view have the whole verdict.
  reminder.hidden = ["summary", "modeller"].includes(view.tab);
  fill(document.querySelector("main"), reminder, current.node);
  for (const tab of document.querySelectorAll("nav a")) {
    tab.ariaCurrent = tab.getAttribute("href") === `#${view.tab}` ? "page" : null;
  }
  // Taking the focus on opening would pull a notebook to the frame that holds this page.
  if (isFirst) return;
  const heading = assign(current.node.querySelector("h2"), { tabindex: -1 });
  (current.focus?.isConnected ? current.focus : heading).focus({ preventScroll: true });
  scrollTo(0, current.scroll);
}

function startRouter(views) {
  history.scrollRestoration = "manual";
  addEventListener("popstate", () => {
    Object.assign(current, { scroll: scrollY, focus: document.activeElement });
    showRoute(views);
  });
  addEventListener("click", (event) => {
    const anchor = event.target.closest("a[href^='#']");
    if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
    // In a notebook's frame, the browser would take such a link for one into the notebook itself.
    event.preventDefault();
    location.hash = anchor.getAttribute("href");
  });
  showRoute(views);
}

// For frames and phones, where the browser's own button is out of sight.
function backButton() {
  return visitCount > 0 && el("button.back", { type: "button", onclick: () => history.back() }, "← Back");
}

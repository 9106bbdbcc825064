"""Reads and works a report as a person would."""

import re

import pytest

WAYS = ["mouse", "touch", "keyboard"]
KINDS = ["birds", "machines", "reviews"]
ESTIMATES = ["tumours", "prices"]


def readable(name):
    return name.replace("::", ": ").replace("_", " ")


def numbers(text):
    found = re.findall(r"[−+]?\d[\d,]*(?:\.\d+)?", text)
    return [float(x.replace("−", "-").replace(",", "")) for x in found]


class Reader:
    """Works the page with a mouse, by touch on a phone, or by keyboard alone."""

    def __init__(self, page, way):
        self.page, self.way = page, way

    def tab_to(self, target):
        element = target.element_handle()
        where = """target => target === document.activeElement ? "" :
            target.compareDocumentPosition(document.activeElement) & 2 ? "Tab" : "Shift+Tab" """
        for _ in range(200):
            if not (key := element.evaluate(where)):
                return
            self.page.keyboard.press(key)
        pytest.fail(f"the keyboard cannot reach {target}")

    def press(self, target):
        if self.way == "keyboard":
            self.tab_to(target)
            self.page.keyboard.press("Enter")
        elif self.way == "touch":
            target.tap()
        else:
            target.click()

    def follow(self, name):
        self.press(self.page.get_by_role("link", name=name, exact=True).first)

    def type(self, label, text):
        field = self.page.get_by_label(label)
        if self.way == "keyboard":
            self.tab_to(field)
        else:
            self.press(field)
        self.page.keyboard.press("Control+A")
        self.page.keyboard.insert_text(text)

    def choose(self, label, option):
        menu = self.page.get_by_role("combobox", name=label)
        if self.way != "keyboard":
            menu.focus()
            menu.select_option(label=option)
            return
        self.tab_to(menu)
        self.page.keyboard.press("Home")
        for _ in range(menu.locator("option").count()):
            if menu.evaluate("menu => menu.selectedOptions[0].text") == option:
                return
            self.page.keyboard.press("ArrowDown")
        pytest.fail(f"{label} has no option {option}")

    def go(self, route):
        """Opens a view by its address, for tests of what it says and not of how it is reached."""
        self.page.evaluate("route => { location.hash = route }", route)

    def text(self, selector="main"):
        return self.page.inner_text(selector)

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def figures(self, selector):
        return numbers(self.text(selector))

    def row(self):
        """That of the example."""
        return int(self.figures(".row .id")[0])

    def reasons(self):
        """Each line's name and points, in the order shown."""
        lines = self.page.locator(".reason").evaluate_all("""lines => lines.map(line =>
            [line.querySelector(".title :is(a, .label)").textContent,
             line.querySelector(".points").textContent])""")
        return {name: numbers(points)[0] for name, points in lines}

    def line(self, name):
        title = f".title :is(a, .label):text-is('{readable(name)}')"
        return self.page.locator(f".reason:has({title})")

    def set(self, name, value):
        """Works a concept's control, whichever kind it has."""
        control = self.line(name).locator(".control > *")
        if value in ["Yes", "No"]:
            self.press(control.get_by_role("button", name=value, exact=True))
        elif control.get_attribute("type") == "number":
            self.type(control.get_attribute("aria-label"), value)
        else:
            self.choose(control.get_attribute("aria-label"), value)

    def suppose(self):
        self.page.get_by_role("radio", name="Ask what if").check()

    def sees(self, target):
        """Whether all of it is on the screen, with nothing over its middle."""
        return target.evaluate("""node => {
            const box = node.getBoundingClientRect();
            const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
            return box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight
                && box.right <= innerWidth && node.contains(top);
        }""")


def assert_has_effects(reader, terms, error=0.006):
    """The example's lines are the effects of `explain`, and sum to its output."""
    residual = terms.get("residual", 0)
    expected = {
        "Outside any concept": residual,
        "Starting point": terms["baseline"] - residual,
    }
    for term in terms["contributions"]:
        name = readable(term["concept"].split("::")[0])
        name = name if term["named"] else "Unnamed patterns"
        expected[name] = expected.get(name, 0) + term["effect"]
    shown = reader.reasons()
    assert reader.figures("#lead") == [pytest.approx(terms["output"], abs=error)]
    assert shown == pytest.approx({name: expected[name] for name in shown}, abs=error)
    if "Starting point" in shown:
        total = sum([*shown.values(), *reader.figures("#rest")[1:2]])
        assert total == pytest.approx(terms["output"], abs=error * (len(shown) + 1))

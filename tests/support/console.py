"""Ways to drive the console, with Flask's client and with a browser."""

from bmcad.config import Console
from tests.support.known import CONFIG

PASSWORD = "a long enough password"
NAME = "<script>alert(1)</script>^Zyxwart"
SETTINGS = CONFIG.model_copy(
    update={"console": Console(port=1, viewer_url="https://viewer.example/?study={study_uid}&a={accession}")}
)


def token(client):
    client.get("/login")
    with client.session_transaction() as session:
        return session["csrf"]


def post(client, path, **form):
    return client.post(path, data={"csrf": token(client)} | form)


def fill_login(page, name, password=PASSWORD):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def log_in_at(page, address, name):
    page.goto(address)
    fill_login(page, name)
    return page


class ViewerPage:
    def __init__(self, page):
        self.page = page
        self.settle()

    def settle(self):
        """Until no decision is under way, and the pixels that were asked for are drawn."""
        self.page.locator("#viewer[aria-busy=false]:not([data-drawing])").wait_for()
        return self

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def at(self, right=0, down=0, pane=0):
        """A point on the screen, in pixels from a pane's centre."""
        box = self.page.locator("canvas").nth(pane).bounding_box()
        return box["x"] + box["width"] / 2 + right, box["y"] + box["height"] / 2 + down

    def drag(self, *points, button="left"):
        mouse, (first, *others) = self.page.mouse, (self.at(*point) for point in points)
        mouse.move(*first)
        mouse.down(button=button)
        for point in others:
            mouse.move(*point)
        mouse.up(button=button)
        self.settle()

    def grey(self, right=0, down=0, pane=0):
        read = """(canvas, [right, down]) =>
            canvas.getContext("2d").getImageData(canvas.width / 2 + right, canvas.height / 2 + down, 1, 1).data[1]"""
        return self.page.locator("canvas").nth(pane).evaluate(read, [right, down])

    def slices(self):
        """The axis and index in each pane."""
        shown = self.page.locator("canvas:visible").all()
        return [tuple(map(int, canvas.get_attribute("data-slice").split())) for canvas in shown]

    @property
    def per_mm(self):
        """In a close-up of a lesion of up to 23 mm."""
        box = self.page.locator("#main").bounding_box()
        return min(box["width"], box["height"]) / 70

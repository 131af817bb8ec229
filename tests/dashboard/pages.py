"""Using the dashboard over HTTP, as a browser without scripts would."""

from html.parser import HTMLParser

import httpx

from tests.support.api import ADMIN_KEY, ok


class Page(HTMLParser):
    """A page's text, its addresses, and what each of its forms would send."""

    def __init__(self, response: httpx.Response) -> None:
        super().__init__()
        self.response, self.status = response, response.status_code
        self.tags, self.forms, self._text, self._open = [], {}, [], None
        self.feed(response.text)
        self.text = " ".join(" ".join(self._text).split())

    def links(self) -> set[httpx.URL]:
        found = (tag.get(name) for _, tag in self.tags for name in ("href", "src", "action"))
        return {self.response.url.join(address) for address in found if address}

    def invalid(self) -> set[str]:
        return {tag["name"] for _, tag in self.tags if "aria-invalid" in tag}

    def form(self, action: str) -> tuple[httpx.URL, dict[str, str]]:
        [url] = [url for url in self.forms if url.path.endswith(action)]
        return url, self.forms[url]

    def handle_starttag(self, name, attributes):
        tag = dict(attributes)
        self.tags.append((name, tag))
        if name == "form":
            self._fields = self.forms.setdefault(self.response.url.join(tag["action"]), {})
        elif name == "input" and "name" in tag:
            if tag.get("type") not in ("checkbox", "radio") or "checked" in tag:
                self._fields[tag["name"]] = tag.get("value", "on")
        elif name == "select":
            self._select = tag["name"]
        elif name == "textarea":
            self._open = tag["name"]
        elif name == "option" and "selected" in tag:
            self._fields[self._select] = tag["value"]

    def handle_data(self, text):
        self._text.append(text)
        if self._open:
            self._fields[self._open], self._open = "\r\n".join(text.splitlines()[1:]), None


class Visitor:
    def __init__(self, url: str, transport: httpx.BaseTransport | None = None) -> None:
        self.http = httpx.Client(base_url=url, follow_redirects=True, transport=transport)

    def open(self, path: str | httpx.URL = "") -> Page:
        return Page(self.http.get(path))

    def submit(self, page: Page, action: str, typed: dict | None = None) -> Page:
        url, fields = page.form(action)
        return Page(self.http.post(url, data=fields | (typed or {})))

    def sign_in(self, key: str = ADMIN_KEY) -> Page:
        return self.submit(self.open("sign-in"), "sign-in", {"key": key})


def new_key(service, role: str) -> dict:
    return ok(service.admin.post("/keys", json={"name": role, "role": role}))


def send_traffic(service, key: str, rates: dict[str, float], visitors: int, **context: str) -> None:
    """Each arm converts at its rate, as nearly as whole visitors allow."""
    for sent in range(0, visitors, 1000):
        choices = service.batch(
            "choose", [{"experiment": key, "context": context}] * min(visitors - sent, 1000)
        )
        for arm, rate in rates.items():
            ids = [choice["decision_id"] for choice in choices if choice["arm"] == arm]
            if converted := ids[: round(rate * len(ids))]:
                service.batch("reward", [{"decision_id": each} for each in converted])


def settle(service, seconds: float = 86401) -> None:
    service.clock.skip(seconds)
    service.call(lambda engine: engine.settler.catch_up())

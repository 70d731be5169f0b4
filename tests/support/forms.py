"""Filling in the console's forms as a browser would, by their labels, over plain HTTP."""

from html.parser import HTMLParser

from yarl import URL

from tests.support.api import Reply


class Form:
    def __init__(self, server, action, posts):
        self._server, self._action, self.posts = server, action, posts
        self.values, self.names, self.buttons = {}, {}, {}

    async def press(self, button, typed=None):
        """`typed` is by label, or else by name. A redirect is not followed."""
        given = {self.names.get(label, label): text for label, text in (typed or {}).items()}
        sent = self.values | given | self.buttons[button]
        async with self._server.http.post(
            URL(self._server.url + self._action, encoded=True),
            data={name: text.replace("\n", "\r\n") for name, text in sent.items()},
            allow_redirects=False,
        ) as response:
            return Reply(response.status, await response.text(), response.headers)


class _Reader(HTMLParser):
    def __init__(self, server):
        super().__init__()
        self.forms, self._server = [], server
        self._text, self._label, self._control = "", "", {}

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag == "form":
            self.forms.append(Form(self._server, attrs["action"], attrs.get("method") == "post"))
        elif tag == "small":
            self._label = self._label or self._text.strip()
        elif tag == "label":
            self._label = ""
        elif tag == "option" and "selected" in attrs:
            self.forms[-1].values[self._control["name"]] = attrs["value"]
        elif tag in ("input", "select", "textarea") and attrs.get("type") != "radio":
            self.forms[-1].names.setdefault(self._label or self._text.strip(), attrs["name"])
            self.forms[-1].values[attrs["name"]] = attrs.get("value", "")
        if tag in ("select", "textarea", "button"):
            self._control = attrs
        self._text = ""

    def handle_data(self, data):
        self._text += data

    def handle_endtag(self, tag):
        name = self._control.get("name")
        if tag == "textarea":
            self.forms[-1].values[name] = self._text.removeprefix("\n")
        elif tag == "button":
            self.forms[-1].buttons[self._text] = {name: self._control["value"]} if name else {}


async def html_at(server, path):
    async with server.http.get(URL(server.url + path, encoded=True)) as response:
        assert response.status == 200, await response.text()
        return await response.text()


async def form_at(server, path):
    """The page's only form, besides a search."""
    reader = _Reader(server)
    reader.feed(await html_at(server, path))
    [form] = [form for form in reader.forms if form.posts]
    return form

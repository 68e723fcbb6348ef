"""The suite form as a browser without JavaScript reads and posts it."""

from html.parser import HTMLParser


class Form(HTMLParser):
    def __init__(self, site, path, response=None):
        super().__init__()
        self.site, self.path = site, path
        self.response = site.get(path) if response is None else response
        assert self.response.status_code < 500, self.response.text[-500:]
        self.values, self.invalid, self.buttons, self._select, self._textarea = {}, [], [], None, None
        self.text = self.response.text
        self.feed(self.text.replace("\r\n", "\n").replace("\r", "\n"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        name, value = attributes.get("name"), attributes.get("value") or ""
        if attributes.get("aria-invalid"):
            self.invalid.append(name)
        if tag == "button" and name:
            self.buttons.append(value)
        elif tag == "select":
            self._select = name
        elif tag == "option" and self._select and ("selected" in attributes or self._select not in self.values):
            self.values[self._select] = value
        elif tag == "textarea":
            self._textarea, self.values[name] = name, ""
        elif tag == "input" and attributes.get("type") != "checkbox":
            self.values[name] = value.replace("\n", "")
        elif tag == "input" and "checked" in attributes:
            self.values.setdefault(name, []).append(value)

    def handle_data(self, text):
        if self._textarea:
            self.values[self._textarea] += text

    def handle_endtag(self, tag):
        if tag == "textarea":
            self.values[self._textarea] = self.values[self._textarea].removeprefix("\n").replace("\n", "\r\n")
        if tag in ("select", "textarea"):
            self._select = self._textarea = None

    def press(self, action, typed=None):
        assert action in self.buttons
        posted = self.values | (typed or {}) | {"action": action}
        return Form(self.site, self.path, self.site.post(self.path, posted, allow_redirects=False))

    @property
    def saved(self):
        return self.response.status_code == 303

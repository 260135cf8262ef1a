"""Reading what the map and the table beside it show, with and without a browser."""

import json

import numpy as np
from browsing import pixels, shown, until


def sent_to(app, key):
    """What an AppTest's page sent to the component with this key."""
    assert not app.exception
    component = next(each for each in app.get("bidi_component") if each.proto.id.endswith(key))
    return json.loads(json.loads(component.proto.json)["json"])


def layers_of(app, key):
    return {each["id"]: each for each in sent_to(app, key)["layers"]}


def cells_of(app, key, column):
    cells = [row["cells"][column] for row in sent_to(app, key)["rows"]]
    return [cell if isinstance(cell, str) else cell["label"] for cell in cells]


def places_of(page, is_coloured, accept=len):
    """Where on the page the map has these colours, once `accept` takes those places."""

    shown(page.locator(".map-scale:not(:empty)"))  # until then the view covers the legend's place too

    def places():
        rgb, corner = pixels(page.locator(".map-view"))
        return np.argwhere(is_coloured(rgb))[:, ::-1] + corner

    return until(page, places, accept)


def exactly(colour):
    return lambda rgb: (np.abs(rgb - colour) <= 2).all(axis=2)


def hover(page, x, y, text):
    """Point at a map until its tooltip has this text. A map misses a move that comes while it is loading."""

    def tooltip():
        page.mouse.move(x + 1, y)
        page.mouse.move(x, y)
        return page.locator(".map-tooltip:visible").all_text_contents()

    until(page, tooltip, lambda texts: text in "".join(texts))


def chosen_row(page):
    return page.get_by_role("option", selected=True).filter(has=page.locator(".card"))


def type_into(field, text):
    shown(field).fill(text)
    field.press("Enter")

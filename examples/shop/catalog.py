"""What the shop sells."""

from typing import NamedTuple


class Product(NamedTuple):
    name: str
    price: float
    details: str
    color: str


PRODUCTS = {
    "kettle": Product("Gooseneck kettle", 59.90, "Steel, 0.9 litres, for any hob.", "#c9d6df"),
    "teapot": Product("Stoneware teapot", 34.00, "Holds four cups. The strainer lifts out.", "#e3d5ca"),
    "grinder": Product("Hand grinder", 79.00, "Steel burrs with thirty settings.", "#d5dcc5"),
    "mug": Product("Enamel mug", 12.50, "Holds 350 ml, and survives a fall.", "#f2d0c4"),
    "scale": Product("Brewing scale", 42.00, "Reads to 0.1 g, and has a timer.", "#d7d2e8"),
    "filters": Product("Paper filters", 6.90, "A hundred, unbleached.", "#efe3bd"),
}

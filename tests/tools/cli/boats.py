"""The photos and references of the fixture `data`."""

NAMES = [f"{number}.png" for number in range(32)]
SPLITS = ["test"] * 5 + ["val"] * 6 + ["train"] * 21
REFERENCES = {name: [f"A boat with {n} red sails .", "A boat ."] for n, name in enumerate(NAMES)}

"""What a figure shows, read back from its artists."""

import numpy as np
from matplotlib.text import Annotation


def dots(ax, place=0):
    """The x and y of a scatter."""
    return np.ma.filled(ax.collections[place].get_offsets(), np.nan).T


def labels(ax):
    return {text.get_text() for text in ax.texts if isinstance(text, Annotation)}


def names(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def footnote(figure):
    return " ".join(figure.get_supxlabel().split())


def legend(figure):
    return [text.get_text() for box in figure.legends for text in box.get_texts()]

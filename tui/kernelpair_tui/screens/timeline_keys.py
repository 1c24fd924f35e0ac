"""The keys of the timeline, apart from it so that the help can list them without numpy."""

from textual.binding import Binding

TIMELINE_KEYS = [
    Binding("+,=", "zoom(0.5)", "Zoom in"),
    Binding("-", "zoom(2)", "Zoom out"),
    Binding("l,right", "pan(0.25)", "Later"),
    Binding("h,left", "pan(-0.25)", "Earlier"),
    Binding("g,home", "all", "Show the whole run"),
    Binding("j,k,down,up,tab", "side", "Go to the other side"),
    Binding("L", "lock", "Lock to the pairs, or unlock"),
    Binding("n", "cause(1)", "Next largest cause"),
    Binding("N", "cause(-1)", "Previous largest cause"),
    Binding(">", "gap(1)", "Next idle gap"),
    Binding("<", "gap(-1)", "Previous idle gap"),
    Binding(".", "kernel(1)", "Next kernel"),
    Binding("comma", "kernel(-1)", "Previous kernel"),
    Binding("]", "layer(1)", "Next layer"),
    Binding("[", "layer(-1)", "Previous layer"),
    Binding("}", "step(1)", "Next step"),
    Binding("{", "step(-1)", "Previous step"),
    Binding("enter", "dismiss(True)", "Go to the selected pair"),
    Binding("escape,z", "dismiss(False)", "Back"),
]

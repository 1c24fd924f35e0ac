from textual.app import App

from kernelpair_tui.widgets.sheet import Column, Sheet
from kernelpair_tui.widgets.table import Table

ROWS = 100_000


class TableApp(App):
    CSS = "Table { height: 21; }"

    def compose(self):
        yield Table()


async def test_a_table_of_100000_rows_formats_few_of_them_and_takes_every_key():
    formatted = set()
    column = Column("n", lambda n: formatted.add(n) or str(n), number=True, sort=lambda n: n % 1000)
    sheet = Sheet(range(ROWS), [column], key=int, matches=lambda text, n: text in str(n))
    async with TableApp().run_test() as pilot:
        table = pilot.app.query_one(Table)
        table.show(sheet)
        await pilot.app.workers.wait_for_complete()
        moves = {
            "j": 1,
            "down": 2,
            "k": 1,
            "up": 0,
            "pagedown": 20,
            "ctrl+d": 30,
            "ctrl+u": 20,
            "pageup": 0,
            "G": ROWS - 1,
            "g": 0,
            "end": ROWS - 1,
            "home": 0,
            "s": 999,
            "S": ROWS - 1000,
        }
        for key, row in moves.items():
            await pilot.press(key)
            await pilot.app.workers.wait_for_complete()
            assert table.current == row, key
            assert [">", str(row)] in [table.render_line(y).text.split() for y in range(21)]

        table.set_filter("99999")
        await pilot.app.workers.wait_for_complete()
        assert table.rows == [99999]
        assert len(formatted) < 500

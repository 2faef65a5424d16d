"""The labels beside a chart."""

from tests.entry.dashboard.using import visit


def test_a_middle_label_has_no_more_decimals_than_money_or_than_the_ends(page, host):
    cases = {
        (19.25, 24.5): ["24.5", "21.88", "19.25"],
        (1, 12): ["12", "6.5", "1"],
        (9.99, 10): ["10", "9.99"],
        (0.0012, 0.0021): ["0.0021", "0.0016", "0.0012"],
    }
    visit(page, host, "watches")
    script = """async cases => {
        const { scale } = await import("./dashboard/components/series.js");
        const { amount } = await import("./dashboard/core/format.js");
        return cases.map(values => scale(0, 1, values).levels.map(level => amount(level)));
    }"""
    assert page.evaluate(script, [*map(list, cases)]) == [*cases.values()]


def test_a_slow_fleets_labels_are_exact_in_two_decimals(page, host):
    visit(page, host, "watches")
    script = """async counts => {
        const { chart } = await import("./dashboard/components/chart.js");
        const fleet = pages => ({ at: 900, series_step: 300, series: [{ at: 300, pages, errors: 0 }] });
        const labels = pages => [...chart(fleet(pages)).querySelectorAll(".levels span")];
        return counts.map(pages => labels(pages).map(label => label.textContent));
    }"""
    assert page.evaluate(script, [1, 8, 800]) == [
        ["0.02", "0.01", "0"],
        ["0.04", "0.02", "0"],
        ["3", "1.5", "0"],
    ]

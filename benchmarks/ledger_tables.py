"""The public ledgers, read with plain pandas into the columns `id`, `date` and `amount`."""

from harness import SHARED

# The file, the identifier, the date and its format, and the columns whose product is the amount.
LEDGERS = {
    "cdnow": ("cdnow_master", "customer_id", "date", "%Y%m%d", ["dollar_value"]),
    "online_retail": ("online_retail", "CustomerID", "InvoiceDate", "ISO8601", ["Quantity", "UnitPrice"]),
    "journey": ("journey_transactions", "household_id", "transaction_timestamp", "ISO8601", ["sales_value"]),
    "german_books": ("german_books_orders", "id", "orddate", "%d%b%Y", ["qty", "price"]),
}


def path_of(name):
    return SHARED / "ledgers" / f"{LEDGERS[name][0]}.csv.gz"


def read_ledger(name):
    import pandas as pd

    _, id, date, form, factors = LEDGERS[name]
    lines = pd.read_csv(path_of(name), usecols=[id, date, *factors], dtype={date: str}).dropna(subset=id)
    dates = pd.to_datetime(lines[date], format=form)
    return pd.DataFrame({"id": lines[id].astype(int), "date": dates, "amount": lines[factors].prod(axis=1)})


def by_day(lines):
    """A row for each person and day whose lines add up to more than 0."""
    days = lines.groupby(["id", lines["date"].dt.normalize()])["amount"].sum().reset_index()
    return days[days["amount"] > 0.001]


def spent(lines, people, start, stop):
    """Each person's amount in a period. A negative total counts as 0."""
    inside = lines[(lines["date"] >= start) & (lines["date"] < stop)]
    return inside.groupby("id")["amount"].sum().reindex(people, fill_value=0).round(6).clip(lower=0)


def plain_features(lines, people, cutoff):
    """Recency, tenure, counts and amounts by day, their decayed sums, and how overdue each person is."""
    import pandas as pd

    days = by_day(lines[lines["date"] < cutoff])
    days["age"] = (cutoff - days["date"]).dt.days
    groups = days.groupby("id")
    table = groups["amount"].agg(["size", "sum", "mean", "max"])
    table["recency"] = groups["age"].min()
    table["tenure"] = groups["age"].max()
    for half_life in (30, 90, 365):
        weights = 0.5 ** (days["age"] / half_life)
        table[f"days_{half_life}"] = weights.groupby(days["id"]).sum()
        table[f"amount_{half_life}"] = (weights * days["amount"]).groupby(days["id"]).sum()
    table["overdue"] = table["recency"] * table["size"] / table["tenure"]
    return pd.DataFrame(table.reindex(people))

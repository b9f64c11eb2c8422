"""The forecast beside five peers, on four public ledgers."""

# The ledger, the first day of the period, and its months.
MAIN = [("cdnow", "1998-01-01", 6), ("online_retail", "2011-09-01", 3), ("journey", "2017-10-01", 3)]
# These were written down before any forecast was made for them.
OTHER = [
    *[("cdnow", "1998-02-01", 3), ("cdnow", "1998-04-01", 3)],
    *[("online_retail", "2011-09-08", 3), ("online_retail", "2011-10-01", 2)],
    *[("journey", "2017-10-15", 1), ("journey", "2017-11-01", 2)],
    *[("german_books", "2013-08-01", 12), ("german_books", "2014-02-01", 6)],
]
# The model is developed on these. Each period ends before any of the above begins.
DEVELOPMENT = [
    *[("cdnow", "1997-09-01", 4), ("cdnow", "1997-10-01", 3), ("cdnow", "1997-11-01", 2)],
    *[("online_retail", "2011-06-01", 3), ("online_retail", "2011-07-01", 2)],
    *[("journey", "2017-07-01", 3), ("journey", "2017-08-01", 2)],
    *[("german_books", "2011-08-01", 12), ("german_books", "2013-02-01", 6)],
]

"""A change of real size: 25 lines rewritten, 30 added, and 15 removed by a command."""

from tests.support.scripted import call

OLD_TOTAL = """\
    result = 0
    for index in range(len(order.items)):
        item = order.items[index]
        if item.quantity <= 0:
            continue
        price = item.price * item.quantity
        if item.quantity >= 10:
            price = price * 0.9
        result = result + price
    if order.coupon == "WELCOME":
        result = result - 500
    elif order.coupon == "HALF":
        result = result / 2
    elif order.coupon:
        print("unknown coupon", order.coupon)
    if result < 0:
        result = 0
    if order.country == "US":
        result = result + 499
    else:
        result = result + 1499
    tax = result * TAX_RATE
    result = result + tax
    result = int(result + 0.5)
    return result
"""
NEW_TOTAL = """\
    goods = sum(item.subtotal for item in order.items)
    discount = COUPONS.get(order.coupon, lambda _: 0)(goods)
    parcel = shipping.quote(order.country, order.weight)
    net = max(0, goods - discount) + parcel.cents
    return round(net * (1 + TAX_RATE))
"""
QUOTE = '''\
@dataclass(frozen=True)
class Quote:
    carrier: str
    days: int
    cents: int


def quote(country: str, grams: int) -> Quote:
    """Return the cheapest way to send a parcel."""
    if grams <= 0:
        raise ValueError(f"A parcel can't weigh {grams} g")
    offers = []
    for carrier in CARRIERS:
        rate = carrier.rates.get(zone(country))
        if rate is None or grams > carrier.max_grams:
            continue
        kilos = -(-grams // 1000)
        offers.append(
            Quote(
                carrier=carrier.name,
                days=rate.days,
                cents=rate.base + kilos * rate.per_kilo,
            )
        )
    if not offers:
        raise LookupError(f"Nobody delivers to {country}")
    # Of two that cost the same, the faster one wins.
    return min(offers, key=lambda one: (one.cents, one.days))


'''
LEGACY = """\
def legacy_export(order):
    rows = ["name;price;quantity"]
    for item in order.items:
        cells = [
            item.name.replace(";", ","),
            str(item.price),
            str(item.quantity),
        ]
        rows.append(";".join(cells))
    if order.coupon:
        rows.append("coupon;" + order.coupon)
    rows.append("END OF EXPORT")
    return "|".join(rows)


"""
_TOTAL = "import shipping\nfrom rates import COUPONS, TAX_RATE\n\n\ndef total(order):\n{}"
_SHIPPING = (
    "from dataclasses import dataclass\n\nfrom rates import CARRIERS, ZONES\n\n\n"
    '{}def zone(country):\n    return ZONES.get(country, "world")\n'
)
_EXPORT = "import json\n\n\n{}def export(order):\n    return json.dumps(vars(order))\n"
BEFORE = {
    "pricing.py": _TOTAL.format(OLD_TOTAL),
    "shipping.py": _SHIPPING.format(""),
    "export.py": _EXPORT.format(LEGACY),
}
AFTER = {
    "pricing.py": _TOTAL.format(NEW_TOTAL),
    "shipping.py": _SHIPPING.format(QUOTE),
    "export.py": _EXPORT.format(""),
}
READS = [call("readLocalFile", path=name) for name in BEFORE]
REWRITE = call("editLocalFile", path="pricing.py", old_text=OLD_TOTAL, new_text=NEW_TOTAL)
ADDITION = call(
    "editLocalFile", path="shipping.py", old_text="def zone(", new_text=QUOTE + "def zone("
)
REMOVAL = call("bash", command="sed -i.bak 4,18d export.py && rm export.py.bak")

"""A change of real size: a 25-line rewrite, a 30-line addition and a 15-line removal."""

from tests.support.harness import bash
from tests.support.scripted import call

OLD_TOTAL = """\
export function total(cart: Cart): number {
  let sum = 0;
  for (const item of cart.items) {
    if (item.quantity <= 0) {
      continue;
    }
    let price = item.price * item.quantity;
    if (item.quantity >= 10) {
      price = price * 0.95;
    }
    sum += price;
  }
  if (cart.coupon) {
    if (cart.coupon.kind === "percent") {
      sum -= (sum * cart.coupon.value) / 100;
    } else {
      sum -= cart.coupon.value;
    }
  }
  if (sum < 0) {
    sum = 0;
  }
  sum = sum * 1.2;
  return Math.round(sum);
}
"""
NEW_TOTAL = """\
export function total(cart: Cart, country = "GB"): number {
  const lines = cart.items.filter((item) => item.quantity > 0);
  if (lines.length === 0) {
    return 0;
  }
  const net = lines.reduce((sum, line) => {
    const rate = line.quantity >= BULK_QUANTITY ? BULK_RATE : 1;
    return sum + line.price * line.quantity * rate;
  }, 0);
  let discount = 0;
  switch (cart.coupon?.kind) {
    case "percent": {
      discount = (net * cart.coupon.value) / 100;
      break;
    }
    case "fixed": {
      discount = Math.min(cart.coupon.value, net);
      break;
    }
  }
  const taxable = net - discount;
  const tax = taxOn(taxable, country);
  // Prices are in pence, so round only once.
  return Math.round(taxable + tax);
}
"""
CART = f"""\
import {{ taxOn }} from "./tax";
import type {{ Cart }} from "./types";

const BULK_QUANTITY = 10;
const BULK_RATE = 0.95;

{OLD_TOTAL}
export function isEmpty(cart: Cart): boolean {{
  return cart.items.length === 0;
}}
"""
TAX = """\
export const DEFAULT_COUNTRY = "GB";

export function isExempt(country: string): boolean {
  return country === "JE";
}
"""
ADDED = """\
interface Band {
  from: number;
  rate: number;
}

const BANDS: Record<string, Band[]> = {
  GB: [{ from: 0, rate: 0.2 }],
  DE: [{ from: 0, rate: 0.19 }],
  IN: [
    { from: 0, rate: 0.05 },
    { from: 100_000, rate: 0.18 },
  ],
};

/** Returns the tax on an amount, in the same unit. */
export function taxOn(amount: number, country: string): number {
  if (isExempt(country)) {
    return 0;
  }
  const bands = BANDS[country];
  if (!bands) {
    throw new Error(`No tax rates for ${country}`);
  }
  let rate = 0;
  for (const band of bands) {
    if (amount >= band.from) rate = band.rate;
  }
  return amount * rate;
}

"""
REMOVED = """\
/** @deprecated Use `total`. */
export function legacyTotal(prices: number[], coupon?: string): number {
  let result = 0;
  for (let index = 0; index < prices.length; index++) {
    result += prices[index];
  }
  if (coupon === "TEN") {
    result = result * 0.9;
  } else if (coupon === "FIVE") {
    result = result - 500;
  }
  result = result * 1.2;
  return Math.round(result);
}

"""
REPORT = f"""\
export function pounds(pence: number): string {{
  return `£${{(pence / 100).toFixed(2)}}`;
}}

{REMOVED}export const TITLE = "Your order";
"""
TYPES = """\
export interface Cart {
  items: { price: number; quantity: number }[];
  coupon?: { kind: "percent" | "fixed"; value: number };
}
"""
BEFORE = {"cart.ts": CART, "report.ts": REPORT, "tax.ts": TAX}
AFTER = {
    "cart.ts": CART.replace(OLD_TOTAL, NEW_TOTAL),
    "report.ts": REPORT.replace(REMOVED, ""),
    "tax.ts": TAX.replace("export function", f"{ADDED}export function"),
}
REQUEST = "Make the total use each country's tax."
REWRITE = call("editLocalFile", path="cart.ts", old_text=OLD_TOTAL, new_text=NEW_TOTAL)
ADD = call(
    "editLocalFile", path="tax.ts", old_text="export function", new_text=f"{ADDED}export function"
)
REMOVE = bash("sed -i '5,19d' report.ts")
SCRIPT = [[REWRITE, ADD], REMOVE]


def write_shop(user):
    for name, text in (BEFORE | {"types.ts": TYPES}).items():
        user.write(name, text)


def texts(user):
    return {name: user.read(name).decode() for name in BEFORE}

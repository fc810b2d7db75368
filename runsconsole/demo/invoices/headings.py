"""The column names that exports use, and the spelling in which they are compared."""

import re
import unicodedata

from runsconsole.demo.invoices.currencies import CURRENCY


def spelling(name: object) -> str:
    """Drop case, accents, punctuation and a currency: 'Amount (GBP)' is 'amount'."""
    text = unicodedata.normalize("NFKD", str(name)[:200]).replace("#", " no ").replace("_", " ")
    text = re.sub(rf"(?:\bin )?(?:{CURRENCY.pattern})", "", text, flags=re.IGNORECASE)
    return "".join(sign for sign in text.casefold() if sign.isalnum())


def _joined(firsts: str, seconds: str) -> set[str]:
    return {first + second for first in firsts.split() for second in seconds.split()}


def _words(text: str) -> set[str]:
    return set(text.split())


# Each role lists its names from the most to the least telling.
NUMBER = (
    _joined(
        "invoice inv trans transaction document doc voucher bill",
        "number num nbr no nr id ref reference",
    )
    | _joined("rechnungs rechnung beleg factuur faktura", "nummer nr")
    | _joined("numero numerode n no nde node", "facture factura fattura"),
    _words("invoice rechnung facture factura factuur"),
    _words("number reference ref nummer numero"),
    _words("no nr id"),
)
# One rank only: between "Amount" and "Total", or net and gross, a person must choose.
AMOUNT = (
    _words("amount amt total sum value gross net betrag rechnungsbetrag summe brutto netto")
    | _words("montant montantttc montantht importe importo bedrag belopp kwota valor")
    | _joined("invoice inv total gross net payment transaction", "amount amt value total")
    | _joined("amount total", "due paid net gross inclvat exclvat"),
)
DATE = (
    _words("invoicedate invdate rechnungsdatum datefacture factuurdatum"),
    _words("date datum fecha data"),
    _joined("paid payment trans transaction document posting", "date") | {"datepaid"},
)
SUPPLIER = (
    _joined("supplier vendor payee creditor beneficiary", "name"),
    _words("supplier vendor payee creditor beneficiary lieferant fournisseur proveedor"),
)
CURRENCY_CODE = (_words("currency currencycode ccy wahrung devise moneda valuta"),)
SIDE = (_words("drcr crdr debitcredit creditdebit dc sollhaben sh"),)

"""Charge once through the gateway. The token comes from SHOP_TOKEN."""

import argparse
import os
import sys

from sekali_client import AlreadyPaid, Client, NotPaid, Refused, Reversed, Unresolved


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("key", help="the same for every try of one payment")
    parser.add_argument("amount", type=int)
    parser.add_argument("--order", help="a subject that may be paid for only once")
    parser.add_argument("--url", default="http://127.0.0.1:8080")
    parser.add_argument("--patience", type=float, default=60, help="in seconds")
    parser.add_argument("--wait", action="store_true", help="also while it is pending")
    parser.add_argument("--cancel", action="store_true", help="end it, if it is unpaid")
    args = parser.parse_args()
    if not (token := os.environ.get("SHOP_TOKEN")):
        parser.error("SHOP_TOKEN is not set")

    client = Client(args.url, token, args.patience)
    request = {"amount": args.amount, "currency": "usd"}
    try:
        if args.cancel:
            print(f"not paid: {client.cancel(args.key)['detail']}")
            return 1
        operation = client.perform(
            "charge", args.key, request, args.order, wait=args.wait
        )
    except AlreadyPaid as why:
        print(f"paid earlier: {why}")
        return 0
    except NotPaid as why:
        print(f"not paid: {why}")
        return 1
    except Reversed as why:
        print(f"paid, and reversed: {why}")
        return 4
    except Refused as why:
        print(f"refused: {why}")
        return 2
    except Unresolved as why:
        print(f"unresolved: {why}; run this again with the same key")
        return 3
    print(f"paid: {operation['id']}")
    return 0


if __name__ == "__main__":
    sys.exit(main())

from evalbook.accounts.idempotency import forget_old_answers


def sweep() -> None:
    forget_old_answers()

from marshmallow import fields, validate

from evalbook.accounts.access import ROLES
from evalbook.rules.validation import Name, StrictSchema


def password_field() -> fields.String:
    return fields.String(
        required=True, validate=validate.Length(10, 1_000, error="Must have at least 10 characters, and at most 1,000.")
    )


class NameSchema(StrictSchema):
    name = Name(required=True)


class RoleSchema(StrictSchema):
    role = fields.String(required=True, validate=validate.OneOf(ROLES))


class KeySchema(NameSchema, RoleSchema):
    pass


class PasswordChangeSchema(StrictSchema):
    current_password = fields.String(required=True)
    new_password = password_field()


class EmailSchema(StrictSchema):
    email = Name(required=True, validate=validate.Email())


class SignUpSchema(NameSchema, EmailSchema):
    password = password_field()

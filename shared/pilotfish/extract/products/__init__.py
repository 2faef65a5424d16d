"""The built-in template behind `--product`."""

"""From what a user gives to an array of the right dtype and shape. Nothing is silently changed on the way."""

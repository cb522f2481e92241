name: made-up

"""The parts of the explorer's screen. Each draws the renderers' `Line`s, so that no text is ever read as markup."""

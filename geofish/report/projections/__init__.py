"""The parts of a report on scenarios, indicators, trust and the outlook."""

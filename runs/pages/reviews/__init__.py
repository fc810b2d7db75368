"""The reviewer's queue and decision page."""

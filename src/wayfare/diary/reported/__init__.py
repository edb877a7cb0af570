"""Reported diaries: a survey's table of trips, as a Diary."""

from wayfare.diary.reported.read import read_trips

__all__ = ["read_trips"]

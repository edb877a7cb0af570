"""Joining a reported diary to the same people's logged one."""

from wayfare.diary.match.result import Match, match_diaries

__all__ = ["Match", "match_diaries"]

"""Forecasts of any regular series, and of a diary's trips, with intervals and a backtest."""

from wayfare.forecast.backtesting import backtest, score_backtest
from wayfare.forecast.demand import demand_outlook, with_temperature
from wayfare.forecast.model import Forecaster
from wayfare.forecast.trips import trips_per_hour

__all__ = ["Forecaster", "backtest", "demand_outlook", "score_backtest", "trips_per_hour", "with_temperature"]

"""Cron schedules, and their firing."""

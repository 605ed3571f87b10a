"""Put a provider object of your own behind the meter."""

from wmo_core import attach_provider

attach = attach_provider

"""The providers' wire formats. Each module is an `askonce.integrations.sdk.Endpoint`."""

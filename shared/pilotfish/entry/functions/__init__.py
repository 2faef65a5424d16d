"""The triggers of Azure Functions."""

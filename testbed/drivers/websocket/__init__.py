"""WebSocket, on websocket-client."""

"""Records a real site's link, to be replayed. It needs no root and no Docker, and runs on any OS."""

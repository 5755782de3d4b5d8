from moorage_filter.placer import Placer


class PodPlacer(Placer):
    """Takes a pod, and begins its attempt as the filter's route does."""

    async def place(self, pod, candidates, stamp, **options):
        return await super().place(
            self._engine.attempt(pod, self._replica.cluster), candidates, stamp, **options
        )
